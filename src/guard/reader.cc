#include "guard/reader.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>

#include "cache/caches.h"
#include "key/id_hash.h"

namespace keysieve {
namespace {

FlightResult ResultFor(const Flight& flight, const StoredRow* row, const FinishedRead& read,
                       bool settled) {
  const std::optional<Error>& doubt = read.result->may_lack_rows;
  if (row == nullptr) {
    return {.answer = Answer::Unavailable(Step::kDatabase, doubt ? doubt->message : ""),
            .sent = read.sent,
            .complete = !doubt,
            .cacheable = settled && flight.key.exact};
  }
  const Result<std::string>& json = row->json;
  return {.answer = json.ok() ? Answer{.outcome = Outcome::kFound,
                                       .step = Step::kDatabase,
                                       .text = SharedText(*json)}
                              : Answer::Unavailable(Step::kDatabase, json.error().message),
          .sent = read.sent,
          .complete = true,
          // The feed will name the row by its stored key, so it is cached under no other.
          .cacheable = settled && row->key.id == flight.key.id,
          .position = read.result->position,
          .unservable = !json.ok()};
}

}  // namespace

FinishedRead ReadBatch(Flights flights, const Clock& clock) {
  std::vector<Key> keys;
  keys.reserve(flights.size());
  for (const auto& flight : flights) keys.push_back(flight->key);
  const TimePoint sent = clock.Now();
  Result<ReadResult> result = flights[0]->source->Read(keys);
  return {std::move(flights), sent, std::move(result)};
}

void CompleteBatch(FinishedRead read, Budget& budget) {
  budget.Release(*read.flights[0]->source, read.result, read.flights.size());
  if (!read.result.ok()) {
    const FlightResult failure{Answer::Unavailable(Step::kDatabase, read.result.error().message),
                               read.sent};
    for (const auto& flight : read.flights) flight->caches->Complete(*flight, failure);
    return;
  }
  boost::unordered_flat_map<std::string_view, const StoredRow*, IdHash> rows;
  for (const auto& flight : read.flights) rows.emplace(flight->key.id, nullptr);
  // A row that matches no id belongs to a key that the database takes as equal. Only a read of one
  // key tells which.
  const StoredRow* stray = nullptr;
  for (const StoredRow& row : read.result->rows) {
    const auto asked = rows.find(row.key.id);
    (asked == rows.end() ? stray : asked->second) = &row;
  }
  Flights again;
  for (const auto& flight : read.flights) {
    const StoredRow* row = rows[flight->key.id];
    if (row == nullptr && stray != nullptr && read.flights.size() > 1) {
      flight->alone = true;
      again.push_back(flight);
    } else if (row == nullptr && stray == nullptr && read.result->cut_short) {
      flight->started = read.sent;  // Its time in the queue starts anew.
      again.push_back(flight);
    } else {
      const bool settled = std::ranges::count(read.result->unsettled, flight->key.id) == 0;
      FlightResult result = ResultFor(*flight, row != nullptr ? row : stray, read, settled);
      result.unsettled = !settled && flight->key.exact;
      flight->caches->Complete(*flight, result);
    }
  }
  if (!again.empty()) budget.Submit(std::move(again));
}

Readers::Readers(Budget& budget, const Clock& clock) {
  for (int i = 0; i < budget.options().connections; ++i) {
    threads_.emplace_back([&budget, &clock](const std::stop_token& stop) {
      for (Flights batch; !(batch = budget.Take(stop)).empty();) {
        CompleteBatch(ReadBatch(std::move(batch), clock), budget);
      }
    });
  }
}

}  // namespace keysieve

#include "server/history.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "server/catalog.h"

namespace keysieve {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr std::array<std::string_view, 5> kLoadNames = {"keys", "statements", "failures", "fences",
                                                        "fence_microseconds"};

std::vector<uint64_t> LoadOf(const ServedDatabase& database) {
  const Budget::Ended reads = database.budget->ended();
  return {reads.keys, reads.statements, reads.failures, database.fence->sent(),
          static_cast<uint64_t>(database.fence->time_taken() / 1us)};
}

std::vector<uint64_t> PassagesOf(const GatedGuard& gated) {
  std::vector<uint64_t> counts;
  counts.reserve(gated.requests.size());
  for (const Counter& counter : gated.requests) counts.push_back(counter.Sum());
  return counts;
}

// Adds what has grown, if anything has.
void AddGrowth(json::object& to, const std::string& name, std::span<const std::string_view> fields,
               std::vector<uint64_t> before, const std::vector<uint64_t>& now) {
  before.resize(now.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (now[i] <= before[i]) continue;
    to.emplace(name, json::object()).first->value().get_object()[fields[i]] = now[i] - before[i];
  }
}

}  // namespace

std::vector<uint64_t> FatesOf(Guard& guard) {
  const auto count = [&guard](Step step, Outcome outcome) {
    return guard.tally().answers(step, outcome).Sum();
  };
  using enum Outcome;
  return {count(Step::kFilter, kAbsent),
          count(Step::kNullCache, kAbsent),
          count(Step::kCache, kFound),
          count(Step::kShared, kFound),
          count(Step::kDatabase, kFound) + count(Step::kDatabase, kAbsent),
          count(Step::kFilter, kMaybe),
          count(Step::kShed, kUnavailable),
          count(Step::kDatabase, kUnavailable) + count(Step::kCache, kUnavailable)};
}

int64_t History::WallMilliseconds(TimePoint time) const {
  return (started_at.time_since_epoch() + (time - start_)) / 1ms;
}

void History::Record(const Catalog& catalog, TimePoint now) {
  const MutexLock lock(mutex_);
  json::object guards;
  json::object gates;
  Counts guards_before = std::exchange(guards_, {});
  Counts gates_before = std::exchange(gates_, {});
  auto counted_since = std::exchange(counting_since_, {});
  for (const auto& [name, served] : catalog.guards) {
    // A guard that a reload has replaced counts from zero again.
    counting_since_[name] = served->started_at;
    if (counted_since[name] != served->started_at) guards_before[name] = gates_before[name] = {};
    AddGrowth(guards, name, kFateNames, guards_before[name],
              guards_[name] = FatesOf(*served->guard));
    AddGrowth(gates, name, kPassageNames, gates_before[name], gates_[name] = PassagesOf(*served));
  }
  json::object databases;
  json::array down;
  for (const ServedDatabase& database : catalog.databases) {
    if (database.fence->failing()) down.emplace_back(database.name);
    const std::vector<uint64_t> load = LoadOf(database);
    AddGrowth(databases, database.name, kLoadNames, std::exchange(databases_[database.name], load),
              load);
  }

  const int64_t start = WallMilliseconds(std::exchange(recorded_at_, now));
  const int64_t end = WallMilliseconds(now);
  // A longer one was a time in which the daemon did not run, and is left as a gap.
  if (end > start && end - start < 3s / 1ms) {
    seconds_.push_back({end, json::serialize(json::object{{"start", start},
                                                          {"end", end},
                                                          {"guards", std::move(guards)},
                                                          {"gates", std::move(gates)},
                                                          {"databases", std::move(databases)},
                                                          {"down", std::move(down)}})});
  }
  while (!seconds_.empty() && seconds_.front().end < end - 10min / 1ms) seconds_.pop_front();
}

std::string History::Json(int64_t after) const {
  std::string list;
  const MutexLock lock(mutex_);
  for (const Second& second : seconds_) {
    if (second.end > after) list.append(list.empty() ? "" : ",").append(second.json);
  }
  return Cat(R"({"now":)", WallMilliseconds(SystemClock().Now()), R"(,"seconds":[)", list, "]}");
}

}  // namespace keysieve

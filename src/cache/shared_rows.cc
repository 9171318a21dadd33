#include "cache/shared_rows.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "cache/caches.h"

namespace keysieve {
namespace {

// docs/formats.md has the layout of names and entries.
constexpr uint8_t kVersion = 1;
constexpr size_t kMaxRowBytes = 512 << 10;  // Larger ones would hold up the others.

std::string PrefixOf(const RowSource& source) {
  const uint64_t table = Hash(ByteWriter().Sized(source.origin()).Sized(source.schema()).bytes());
  return Cat("keysieve:row:", ToHex(ByteWriter().Big(table, 8).bytes()), ":");
}

int64_t WallMilliseconds(const Clock& clock) {
  return clock.WallNow().time_since_epoch() / std::chrono::milliseconds(1);
}

// Flights that missed. They go to the budget together, so that they can share statements.
struct Misses {
  explicit Misses(size_t asked) : unanswered(asked) {}

  Mutex mutex;
  size_t unanswered GUARDED_BY(mutex);
  Flights flights GUARDED_BY(mutex);
};

}  // namespace

void SharedRows::Read(Flights flights) {
  const std::optional<LogPosition> position = ledger_.position();
  if (!position) return read_table_(std::move(flights));
  const auto unlikely = std::ranges::partition(flights, [](const auto& flight) {
    return flight->priority == Priority::kNormal && !flight->key.overlong && !flight->needs_table;
  });
  if (!unlikely.empty()) read_table_({unlikely.begin(), unlikely.end()});
  flights.erase(unlikely.begin(), unlikely.end());
  if (flights.empty()) return;

  const auto self = shared_from_this();
  const auto misses = std::make_shared<Misses>(flights.size());
  const std::string prefix = PrefixOf(*flights[0]->source);
  for (const auto& flight : flights) {
    const std::string name = prefix + flight->source->codec().IdAsText(flight->key);
    cache_.Get(name, [self, misses, flight, name, read_at = *position](auto entry) {
      const bool hit = entry && self->Complete(*flight, name, *entry);
      MutexLock lock(misses->mutex);
      if (!hit) {
        flight->share = [self, name, read_at](const FlightResult& result) {
          self->Share(name, result.position.value_or(read_at), *result.answer.text);
        };
        misses->flights.push_back(flight);
      }
      if (--misses->unanswered > 0) return;
      Flights missed = std::move(misses->flights);
      lock.unlock();
      // A slow cache must not use up their time in the budget's queue.
      for (const auto& each : missed) each->started = self->clock_.Now();
      self->read_table_(std::move(missed));
    });
  }
}

bool SharedRows::Complete(Flight& flight, const std::string& name, std::string_view entry) const {
  ByteReader fields(entry);
  const uint8_t version = fields.Byte();
  const uint64_t checksum = fields.Little(8);
  if (version != kVersion || !fields.ok() || checksum != Hash(entry.substr(9), Hash(name))) {
    return false;
  }
  const LogPosition read_at{fields.Little(8), fields.Little(8)};
  const auto lifetime =
      std::chrono::milliseconds(static_cast<int64_t>(fields.Little(8)) - WallMilliseconds(clock_));
  if (lifetime.count() <= 0 || !ledger_.Unchanged(flight.key, read_at)) return false;
  const Answer found{
      .outcome = Outcome::kFound, .step = Step::kShared, .text = SharedText(fields.Rest())};
  flight.caches->Complete(
      flight, {.answer = found, .complete = true, .cacheable = true, .lifetime = lifetime});
  return true;
}

void SharedRows::Share(const std::string& name, const LogPosition& read_at,
                       std::string_view row) const {
  if (row.size() > kMaxRowBytes) return;
  const auto ttl = std::chrono::ceil<std::chrono::milliseconds>(ttl_ * (1 - RandomFraction() / 10));
  ByteWriter body;
  body.Little(read_at.segment).Little(read_at.offset);
  body.Little(WallMilliseconds(clock_) + ttl.count()).Bytes(row);
  ByteWriter entry;
  entry.Little(kVersion, 1).Little(Hash(body.bytes(), Hash(name))).Bytes(body.bytes());
  cache_.Put(name, entry.bytes(), ttl);
}

void SharedRows::Evict(const RowSource& source, const Change& change) {
  ledger_.OnChanges({&change, 1});
  cache_.Erase(PrefixOf(source) + source.codec().IdAsText(change.key));
}

}  // namespace keysieve

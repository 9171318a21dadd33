#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "cache/answer.h"
#include "cache/row_source.h"
#include "cache/sieve_cache.h"

namespace keysieve {

class Caches;

// How a flight ended. It tells what the read saw, and leaves "absent" to Decide().
struct FlightResult {
  bool has_row() const { return answer.outcome == Outcome::kFound || unservable; }

  Answer answer;          // The row. Else unavailable, with the reason unless it is `complete`.
  TimePoint sent;         // When its read was sent.
  bool complete = false;  // That saw every commit which had returned by then.
  bool cacheable = false;
  std::optional<LogPosition> position;
  Duration lifetime = Duration::max();  // If it is to be cached for less than the TTL.
  bool unservable = false;  // The row exists, though the answer is that it is unavailable.
  bool unsettled = false;   // As in ReadResult.
};

// How much a read is worth, the most first. All but the first are read last and shed first, and
// do not try the shared cache.
enum class Priority : uint8_t {
  kNormal,
  kLow,      // There is likely no row.
  kIfCheap,  // Shards give it up, unless it fits into about one statement for each database.
  kSample,   // Shards read it in one table of each database. Nothing is cached or taken from a
             // cache.
};

// One read of one key, shared by all lookups that miss that key meanwhile. Caches starts it, and
// the shared cache or a reader completes it.
struct Flight {
  using Waiter = std::function<void(const FlightResult&)>;

  Key key;
  std::shared_ptr<RowSource> source;  // Whose codec made the key.
  std::shared_ptr<Caches> caches;     // Which must complete it.
  // The spaces that it may fill.
  SieveCache::Space row_space = 0;
  SieveCache::Space null_space = 0;
  TimePoint started;
  Priority priority = Priority::kNormal;
  bool alone = false;        // Not to be batched with other keys.
  bool patient = false;      // At a low priority, it waits longer for others to batch with.
  bool needs_table = false;  // The shared cache will not do.
  // Once this is true, the flight is shed unless others have joined it. May be null.
  std::shared_ptr<const std::atomic<bool>> starter_gave_up;
  Waiter share;                 // If set, it gets a row that was cached.
  std::vector<Waiter> waiters;  // Guarded by the lock of `caches`.
};

using Flights = std::vector<std::shared_ptr<Flight>>;

}  // namespace keysieve

#pragma once

#include <atomic>
#include <memory>

#include "cache/flight.h"

namespace keysieve {

// The memory that all guards share. Rows and nulls have separate limits, so that an attack cannot
// evict rows.
struct CacheMemory {
  SieveCache rows;
  SieveCache nulls;
};

// One guard's cached rows and nulls, and the flights that will fill them. Lookups ask it, and the
// feed invalidates it. Thread-safe.
class Caches : public std::enable_shared_from_this<Caches> {
 public:
  Caches(CacheMemory& memory, Duration ttl, Duration null_ttl, const Clock& clock);
  ~Caches();

  // A cached row or null. A null is only as fresh as the feed.
  std::optional<Answer> Get(const Key& key, TimePoint now, bool with_nulls) const;

  struct Joined {
    std::optional<Answer> cached;     // If set, the waiter was not taken.
    std::shared_ptr<Flight> started;  // If set, the caller must get it completed.
  };
  // Adds `waiter` to the key's flight, which is started if there is none.
  Joined JoinOrStart(const Key& key, const std::shared_ptr<RowSource>& source, bool with_nulls,
                     Flight::Waiter waiter);

  // Whether nobody needs the flight any more. If so nobody can join it, and it must be completed.
  bool Abandon(Flight& flight);

  // Caches the result, unless the key has changed since the flight started, and calls the waiters.
  void Complete(Flight& flight, const FlightResult& result);

  // These also take from flights under way their right to fill.
  void Invalidate(std::span<const Change> changes);
  void DropRows();
  void DropNulls();
  void DropAll();

 private:
  struct FlightTable;
  TimePoint Expiry(Duration ttl) const;

  CacheMemory& memory_;
  const Duration ttl_;
  const Duration null_ttl_;
  const Clock& clock_;
  std::atomic<SieveCache::Space> row_space_{SieveCache::NewSpace()};
  std::atomic<SieveCache::Space> null_space_{SieveCache::NewSpace()};
  const std::unique_ptr<FlightTable> flights_;
};

}  // namespace keysieve

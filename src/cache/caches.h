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

  Mutex mutex;
  std::vector<std::weak_ptr<const Caches>> users GUARDED_BY(mutex);
  // The preload that is under way. There is one at a time, or each would count on the same room.
  std::weak_ptr<const void> load GUARDED_BY(mutex);
  bool load_is_awaited GUARDED_BY(mutex) = false;  // By another guard.
};

// One guard's cached rows and nulls, and the flights that will fill them. Lookups ask it, and the
// feed invalidates it. Thread-safe.
class Caches : public std::enable_shared_from_this<Caches> {
 public:
  static std::shared_ptr<Caches> Create(CacheMemory& memory, Duration ttl, Duration null_ttl,
                                        const Clock& clock);
  ~Caches();

  // A cached row or null, or why the row cannot be served. A null is only as fresh as the feed.
  std::optional<Answer> Get(const Key& key, TimePoint now, bool with_nulls) const;
  bool HasNull(std::string_view id, TimePoint now) const {
    return memory_.nulls.bytes() > 0 && memory_.nulls.Get(null_space_, id, now);
  }

  struct Joined {
    std::optional<Answer> cached;     // If set, the waiter was not taken.
    std::shared_ptr<Flight> started;  // If set, the caller must get it completed.
  };
  // Adds `waiter` to the key's flight, which is started if there is none of that priority or more.
  Joined JoinOrStart(const Key& key, const std::shared_ptr<RowSource>& source, Priority priority,
                     bool with_nulls, Flight::Waiter waiter);

  // A flight that nobody else can join, and that fills nothing.
  std::shared_ptr<Flight> StartUnlisted(const Key& key, const std::shared_ptr<RowSource>& source,
                                        Priority priority, Flight::Waiter waiter);

  // Whether nobody needs the flight any more. If so nobody can join it, and it must be completed.
  bool Abandon(Flight& flight);

  // Caches the result, unless the key has changed since the flight started, and calls the waiters.
  void Complete(Flight& flight, const FlightResult& result);

  // Calls `read`, and caches the rows that it gives, but for those that have changed meanwhile. One
  // thread at a time may call this.
  Result<ReadResult> Fill(const std::function<Result<ReadResult>()>& read);
  // Frees the memory of all guards' dropped rows, and counts this one's. It visits every entry.
  SieveCache::Census SweepRows();
  // Changes whenever all rows are dropped.
  SieveCache::Space row_space() const { return row_space_; }

  // From the first call on, keeps the keys of rows that are hit and then change, until the next.
  std::vector<Key> TakeChangedHotKeys();

  // While no feed watches the table, what is cached is kept for a second at most.
  void SetWatched(bool watched) { watched_ = watched; }

  // These also take from reads under way their right to fill.
  void Invalidate(std::span<const Change> changes);
  void DropRows();
  void DropNulls();
  void DropAll();

 private:
  struct FlightTable;
  Caches(CacheMemory& memory, Duration ttl, Duration null_ttl, const Clock& clock);
  TimePoint Expiry(Duration ttl) const;

  CacheMemory& memory_;
  const Duration ttl_;
  const Duration null_ttl_;
  const Clock& clock_;
  std::atomic<SieveCache::Space> row_space_{SieveCache::NewSpace()};
  std::atomic<SieveCache::Space> null_space_{SieveCache::NewSpace()};
  std::atomic<bool> keeps_hot_keys_{false};
  std::atomic<bool> watched_{true};
  const std::unique_ptr<FlightTable> flights_;
};

}  // namespace keysieve

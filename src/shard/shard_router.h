#pragma once

#include <map>

#include "shard/shard_set.h"

namespace keysieve {

class Search;

// Of the shards that nothing points to, more than these are read for only one lookup a second.
inline constexpr size_t kMostUnlikelyShards = 64;

// Reads of shards that are about to be submitted together, so that they can share statements.
class Outbox {
 public:
  Outbox() = default;
  Outbox(const Outbox&) = delete;
  // Submits them.
  ~Outbox();

  // A read of `flight`'s key in one shard. Null if that shard cannot have such a key.
  Flight* Add(const Flight& flight, const Layout::Entry& entry, Flight::Waiter waiter);

 private:
  struct Batch {
    ShardGroup* group = nullptr;
    bool followed = false;
    Flights flights;
  };

  std::map<const Source*, Batch> batches_;
};

// The Router of a sharded guard. It gives each flight to a Search, and holds what those share.
class ShardRouter final : public Router {
 public:
  // The guard owns the router.
  struct Made {
    std::shared_ptr<Guard> guard;
    ShardRouter& router;
  };
  // `shared` may be null.
  static Made NewGuard(const GuardOptions& options, std::span<const ShardHost> hosts,
                       const Clock& clock, CacheMemory& memory, SharedCache* shared);

  ShardSet& shards() { return shards_; }

  void Bind(Guard& guard) override;
  void Read(Flights flights) override;
  void OnUnlogged(std::span<const Change> changes) override { shards_.AddUnlogged(changes); }
  void Evict(const Change& change) override;
  std::vector<BudgetedTable> tables() override;

  // Has the search begin again once every shard is followed, or its time is up. False if too many
  // wait already.
  bool Park(const std::shared_ptr<Search>& search);
  // Call it every 20 ms.
  void ResumeParked();
  // Ends the waits, and allows no more.
  void StopParking();

  // Whether a search may read this many shards that it has no reason to think hold its key.
  bool MayReadUnlikely(size_t shards);
  // A row was found there that no log has reported, so the audit looks there next.
  void AuditNext(const Layout::Entry& entry);

 private:
  ShardRouter(const GuardOptions& options, std::span<const ShardHost> hosts, const Clock& clock,
              SharedCache* shared)
      : shards_(options, hosts, clock, shared) {}

  void Sample(const Flights& flights);
  void KeepCheap(Flights& flights);

  ShardSet shards_;
  Guard* guard_ = nullptr;

  Mutex mutex_;
  std::vector<std::shared_ptr<Search>> parked_ GUARDED_BY(mutex_);
  bool parks_ GUARDED_BY(mutex_) = true;
  TimePoint next_long_search_ GUARDED_BY(mutex_) = TimePoint::min();
  size_t audits_ GUARDED_BY(mutex_) = 0;
  const Shard* audit_next_ GUARDED_BY(mutex_) = nullptr;
};

}  // namespace keysieve

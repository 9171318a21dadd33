#pragma once

#include "daemon/guard_opener.h"
#include "daemon/redis_services.h"
#include "daemon/running_tables.h"
#include "mirror/mirror.h"
#include "server/served_guard.h"
#include "sync/auditor.h"
#include "sync/column_watch.h"
#include "sync/learner.h"
#include "sync/preloader.h"

namespace keysieve {

// A guard with the jobs that build and audit its filter, fill its caches and keep its mirrors.
// RunningGuards starts and stops it; requests may hold it for longer.
class RunningGuard final : public ServedGuard {
 public:
  // What it uses until Stop().
  struct Services {
    Databases& databases;
    CacheMemory& memory;
    RedisServices* redis;   // Null without [redis].
    std::string state_dir;  // Empty for no snapshots.
  };

  RunningGuard(const GuardOptions& options, const Services& services, bool from_the_start);
  ~RunningGuard() override;

  // Opens the table, or leaves that to the first build if it is locked. The guard takes lookups
  // once this has succeeded.
  Status Attach();
  // Before Attach(), which it makes quicker where there are many.
  static void FollowTogether(std::span<RunningGuard* const> guards);
  // In place of Attach(): leaves that and the checks of the database to its job, which keeps
  // trying.
  void AttachWhenPossible();
  bool waits() const { return opener_ && !opener_->opened(); }
  void StartBuilding();
  // Starts the mirrors and preloading. Stop the guard before this one first: only one at a time may
  // keep a mirror, and its rows would leave no room.
  void TakeOver();
  // From now on `next` gets the announcements too, and it alone saves snapshots. Null undoes that.
  void HandOverTo(const std::shared_ptr<RunningGuard>& next);
  // Saves the snapshot and ends the jobs. A guard that clients have seen needs this.
  void Stop();

  GuardReport report() const override;
  bool from_the_start() const override { return from_the_start_; }
  bool has_failed() const override;
  void RequestRebuild() override { rebuilder_.Request(); }
  Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys) override;

 private:
  RunningGuard(const GuardOptions& options, const Services& services, bool from_the_start,
               std::unique_ptr<RunningTables> tables);
  NextRun Build(Lane lane, const std::stop_token& stop);
  void StopBuilding();

  const Services services_;
  const bool from_the_start_;
  const std::unique_ptr<RunningTables> tables_;
  Scheduler& scheduler_ = *tables_->scheduler;
  Rebuilder rebuilder_;
  Auditor auditor_{*guard, rebuilder_};
  Learner learner_{guard};
  Preloader preloader_{*guard};
  std::optional<GuardOpener> opener_;
  std::optional<ColumnWatch> column_watch_;  // Only without a feed.
  Job builder_;
  Job auditing_;
  Job preloading_;

  mutable Mutex mutex_;
  std::vector<std::unique_ptr<Keeper>> keepers_ GUARDED_BY(mutex_);
  std::weak_ptr<RunningGuard> successor_ GUARDED_BY(mutex_);
  uint64_t notes_handed_over_ GUARDED_BY(mutex_) = 0;
};

}  // namespace keysieve

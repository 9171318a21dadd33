#pragma once

#include <cstring>
#include <map>
#include <set>

#include "guard/change_feed.h"
#include "guard/guard.h"
#include "shard/shard.h"
#include "sync/repair_pace.h"
#include "sync/scheduler.h"

namespace keysieve {

// One of a sharded guard's databases. All of it must outlive the guard's work.
struct ShardHost {
  std::string name;
  ChangeFeed& feed;
  Fence& fence;
  Budget& budget;
  // Its scans take their turns there. Without one, all work is done on the caller's thread.
  Scheduler* scheduler = nullptr;
};

// A guard's shards in one database. It keeps the list of them right as tables come and go, and has
// the feed follow each. Thread-safe.
class ShardGroup final : private TableWatcher {
 public:
  // Fails for a table whose key is not of the guard's kind.
  using Admit = std::function<Status(const std::string& table, const Source&)>;

  struct List {
    std::vector<std::shared_ptr<Shard>> shards;  // By name, with numbers in their order.
    std::optional<std::string> doubt;            // Why there may be others.
  };

  // `shared` may be null.
  ShardGroup(ShardHost host, const GuardOptions& options, ShardEvents& events, SharedCache* shared,
             Admit admit);

  const ShardHost& host() const { return host_; }
  SharedRows* shared_rows() const { return shared_rows_.get(); }
  List list() const;

  // Lists the tables and follows those that are not followed, if there may be any. With `renew` it
  // also reads again the schemas of those that were scanned.
  Status Follow(bool renew, const std::stop_token& stop);
  // Its job, for Lane::kSlow. It follows a table within moments, while a scan may have to wait.
  NextRun Run(const std::stop_token& stop);
  void Detach();

 private:
  struct ByName {
    bool operator()(const std::string& a, const std::string& b) const {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    }
  };

  void OnTable(const std::string& name) override;
  void OnGap(const std::string& reason) override;
  void OnPosition(const LogPosition& position) override;

  bool HasNews(TimePoint now) const;
  bool FollowsAll() REQUIRES(following_);
  Status Relist() REQUIRES(following_);
  Status FollowOne(Shard& shard) REQUIRES(following_);

  const ShardHost host_;
  const GuardOptions& options_;
  ShardEvents& events_;
  const Admit admit_;
  const std::shared_ptr<SharedRows> shared_rows_;  // Null without a shared cache.

  RepairPace repairs_{std::chrono::milliseconds(20)};  // Of the job.

  Mutex following_;  // Held across calls to the feed, which takes the other lock.
  std::optional<uint64_t> followed_all_at_ GUARDED_BY(following_);  // In the guard's losses.

  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<Shard>, ByName> shards_ GUARDED_BY(mutex_);
  std::set<std::string> named_ GUARDED_BY(mutex_);  // By the feed, and not yet looked for.
  size_t named_at_failure_ GUARDED_BY(mutex_) = 0;  // Of the last listing, if that failed.
  std::optional<std::string> doubt_ GUARDED_BY(mutex_) = "its tables have not been listed yet";
  uint64_t doubts_ GUARDED_BY(mutex_) = 0;
};

}  // namespace keysieve

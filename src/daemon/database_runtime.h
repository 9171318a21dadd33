#pragma once

#include "base/published.h"
#include "config/config.h"
#include "db/database.h"
#include "db/endpoint.h"
#include "guard/guard.h"
#include "guard/reader.h"
#include "sync/feed_fence.h"
#include "sync/scheduler.h"

namespace keysieve {

// The one place that names every kind of database. It does not connect yet.
std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint);

// All that the guards of one database share: its feed, fence, budget, readers and scheduler. A
// Daemon has one for each database.
class DatabaseRuntime {
 public:
  // Does not connect yet. The log calls it `name`, unless that is empty.
  DatabaseRuntime(const DatabaseConfig& config, std::string name);

  // These two come in this order, with the guards attached in between unless they wait.
  void OpenFeed();
  void StartFences();
  // Fits the budget, and how often fences are sent while no lookup waits, to these guards.
  void SetGuards(std::span<const GuardOptions> guards);
  // Ends the reads and the fences, which may use the shared cache and other databases.
  void StopThreads();

  const DatabaseConfig& config() const { return config_; }
  Database& database() { return *database_; }
  Fence& fence() { return feed_fence_ ? static_cast<Fence&>(*feed_fence_) : no_fence_; }
  // Why its fences fail or, without a feed, why it does not answer.
  std::optional<std::string> problem() const;
  Budget& budget() { return budget_; }
  ChangeFeed& feed() { return *feed_; }
  Scheduler& scheduler() { return scheduler_; }

 private:
  NextRun Ping();

  // In this order: each may call those above it until it is destroyed.
  const DatabaseConfig config_;
  const std::string name_;
  const std::unique_ptr<Database> database_;
  std::unique_ptr<ChangeFeed> feed_;
  std::optional<FeedFence> feed_fence_;
  NoFence no_fence_;
  Budget budget_;
  std::optional<Readers> readers_{std::in_place, budget_, SystemClock()};
  Scheduler scheduler_{{.scan = config_.max_scans}};
  Job expiry_{scheduler_, Lane::kQuick, [this](auto&&...) {
                budget_.Expire();
                return NextRun::Every(std::chrono::milliseconds(50));
              }};
  Published<std::optional<std::string>> ping_error_{std::make_shared<std::optional<std::string>>()};
  Job ping_{scheduler_, Lane::kSlow, [this](auto&&...) { return Ping(); }};
  std::jthread fence_thread_;
};

}  // namespace keysieve

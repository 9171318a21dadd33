#include "daemon/running_tables.h"

#include <deque>
#include <filesystem>

#include "shard/shard_builder.h"
#include "shard/shard_router.h"

namespace keysieve {
namespace {

// It has a job in each database that follows its tables, and threads of its own for the work that
// waits for all of them. So it takes a thread of a database only to work on that database.
class RunningShards final : public RunningTables {
 public:
  RunningShards(const ShardRouter::Made& made, const std::filesystem::path& state_dir)
      : router_(made.router),
        own_({.quick = 1,
              .slow = 1,
              .redis = made.guard->options().mirrors.empty() ? 0 : 1,
              .scan = 1}) {
    guard = made.guard;
    builder = std::make_unique<ShardBuilder>(router_.shards(),
                                             state_dir / (guard->options().name + ".shards"));
    scheduler = &own_;
    for (ShardGroup& group : router_.shards().groups()) {
      jobs_.emplace_back(*group.host().scheduler, Lane::kSlow,
                         [&group](Lane, const std::stop_token& stop) { return group.Run(stop); });
    }
    jobs_.emplace_back(own_, Lane::kQuick, [this](auto&&...) {
      router_.ResumeParked();
      return NextRun::Every(std::chrono::milliseconds(20));
    });
  }

  void Start() override {
    std::call_once(started_, [this] { std::ranges::for_each(jobs_, &Job::Start); });
  }
  void Stop() override {
    std::ranges::for_each(jobs_, &Job::Stop);
    router_.StopParking();
  }
  void AddTo(GuardReport& report) const override {
    report.shards = router_.shards().report();
    report.filter_bytes += report.shards->routing_bytes;
  }

 private:
  ShardRouter& router_;
  Scheduler own_;
  std::deque<Job> jobs_;
  std::once_flag started_;
};

}  // namespace

std::unique_ptr<RunningTables> RunningTables::For(const GuardOptions& options, Databases& databases,
                                                  CacheMemory& memory, SharedCache* shared,
                                                  const std::string& state_dir) {
  std::vector<ShardHost> hosts;
  for (const std::string& name : options.databases) {
    DatabaseRuntime& database = databases.at(name);
    hosts.push_back(
        {name, database.feed(), database.fence(), database.budget(), &database.scheduler()});
  }
  if (options.sharded()) {
    return std::make_unique<RunningShards>(
        ShardRouter::NewGuard(options, hosts, SystemClock(), memory, shared), state_dir);
  }
  const ShardHost& host = hosts[0];
  auto table = std::make_unique<RunningTables>();
  table->guard = std::make_shared<Guard>(
      options, GuardContext{SystemClock(), host.fence, host.budget, memory, shared});
  table->builder = NewTableBuilder(*table->guard, host.feed);
  table->scheduler = host.scheduler;
  return table;
}

}  // namespace keysieve

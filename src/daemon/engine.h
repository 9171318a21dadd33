#pragma once

#include <functional>
#include <map>
#include <memory>
#include <thread>

#include "config/config.h"
#include "daemon/running_guard.h"
#include "db/database.h"
#include "guard/reader.h"
#include "sync/feed_fence.h"

namespace keysieve {

// The guards of one database, with the threads that keep them: everything but the network.
class Engine {
 public:
  // Fails if any guard's table cannot be guarded. The first builds go on in the background.
  static Result<std::unique_ptr<Engine>> Start(const Config& config);

  // Changes to the guards of `config`, or fails and changes nothing. A changed guard serves on
  // while its successor builds, for as long as `keep_waiting` returns true. Then `publish` gets the
  // guards.
  Status SetGuards(const Config& config, const std::function<bool()>& keep_waiting,
                   const std::function<void(GuardMap)>& publish);

  GuardMap guards() const;
  GuardContext context();

 private:
  using Running = std::map<std::string, std::shared_ptr<RunningGuard>>;

  explicit Engine(const Config& config);
  Status Check(const Config& config);
  Result<Running> StartChanged(const Config& config);

  // In this order: each may call those above it until it is destroyed.
  std::string state_dir_;
  std::unique_ptr<Database> database_;
  CacheMemory memory_;
  std::unique_ptr<ChangeFeed> feed_;
  std::optional<FeedFence> feed_fence_;
  NoFence no_fence_;
  Budget budget_;
  std::unique_ptr<RedisServices> redis_;
  Readers readers_;
  Running guards_;
  std::map<std::string, bool> shadow_in_file_;
  std::jthread fence_thread_;
};

}  // namespace keysieve

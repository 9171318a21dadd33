#pragma once

#include <list>
#include <thread>

#include "app/config.h"
#include "app/running_guard.h"
#include "db/database.h"
#include "guard/reader.h"
#include "sync/feed_fence.h"

namespace keysieve {

// The guards of one database, with the threads that keep them: everything but the network.
class Engine {
 public:
  // Fails if any guard's table cannot be guarded. The first builds go on in the background.
  static Result<std::unique_ptr<Engine>> Start(const Config& config);

  GuardMap guards() const;
  GuardContext context();

 private:
  explicit Engine(const Config& config);

  // In this order: each may call those above it until it is destroyed.
  std::unique_ptr<Database> database_;
  CacheMemory memory_;
  std::unique_ptr<ChangeFeed> feed_;
  std::unique_ptr<Fence> fence_;
  Budget budget_;
  std::unique_ptr<RedisServices> redis_;
  Readers readers_;
  std::list<RunningGuard> guards_;
  std::jthread fence_thread_;
};

}  // namespace keysieve

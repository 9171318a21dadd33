#pragma once

#include <list>
#include <thread>

#include "app/config.h"
#include "db/database.h"
#include "guard/reader.h"
#include "sync/feed_fence.h"
#include "sync/rebuilder.h"

namespace keysieve {

// The guards of one database, with the threads that keep them: everything but the network.
class Engine {
 public:
  // Fails if any guard's table cannot be guarded. The first builds go on in the background.
  static Result<std::unique_ptr<Engine>> Start(const Config& config);

  const GuardMap& guards() const { return guards_; }
  GuardContext context() { return {SystemClock(), *fence_, budget_, memory_}; }

 private:
  explicit Engine(const Config& config);

  // In this order: the threads end first, and the feed before the guards that it calls.
  std::unique_ptr<Database> database_;
  CacheMemory memory_;
  GuardMap guards_;
  std::unique_ptr<ChangeFeed> feed_;
  std::unique_ptr<Fence> fence_;
  Budget budget_;
  std::list<Rebuilder> rebuilders_;
  Readers readers_;
  std::vector<std::jthread> threads_;
};

}  // namespace keysieve

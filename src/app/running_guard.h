#pragma once

#include <list>
#include <memory>
#include <thread>

#include "app/redis_services.h"
#include "guard/guard.h"
#include "sync/file_keeper.h"
#include "sync/mirror_keeper.h"
#include "sync/rebuilder.h"

namespace keysieve {

// A guard with the threads that keep its filter and its mirrors.
class RunningGuard {
 public:
  // `redis` may be null, and `state_dir` empty.
  RunningGuard(const GuardOptions& options, const GuardContext& context, ChangeFeed& feed,
               RedisServices* redis, const std::string& state_dir);

  // Opens the table. The guard takes lookups once this has succeeded.
  Status Attach();
  void Start();

  const std::shared_ptr<Guard>& guard() const { return guard_; }

 private:
  RedisServices* const redis_;
  const std::shared_ptr<Guard> guard_;
  Rebuilder rebuilder_;
  std::jthread builder_;
  std::list<MirrorKeeper> mirrors_;
  std::list<FileKeeper> files_;
};

}  // namespace keysieve

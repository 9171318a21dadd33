#pragma once

#include <list>
#include <memory>
#include <thread>

#include "daemon/redis_services.h"
#include "guard/guard.h"
#include "mirror/file_keeper.h"
#include "mirror/mirror_keeper.h"
#include "sync/auditor.h"
#include "sync/rebuilder.h"

namespace keysieve {

// A guard with the threads that build and audit its filter, and keep its mirrors.
class RunningGuard {
 public:
  // `redis` may be null, and `state_dir` empty.
  RunningGuard(const GuardOptions& options, const GuardContext& context, ChangeFeed& feed,
               RedisServices* redis, const std::string& state_dir);

  // Opens the table. The guard takes lookups once this has succeeded.
  Status Attach();
  void StartBuilding();
  // Only one guard at a time may keep a mirror, so this waits until the one before it has ended.
  void StartMirrors();

  const std::shared_ptr<Guard>& guard() const { return guard_; }

 private:
  RedisServices* const redis_;
  const std::shared_ptr<Guard> guard_;
  Rebuilder rebuilder_;
  Auditor auditor_{*guard_};
  std::jthread builder_;
  std::jthread auditing_;
  std::list<MirrorKeeper> mirrors_;
  std::list<FileKeeper> files_;
};

}  // namespace keysieve

#pragma once

#include <memory>

#include "config/config.h"
#include "db/database.h"
#include "redis/stores.h"

namespace keysieve {

// What a node keeps in Redis. Rows have a client of their own, so that lookups never wait behind a
// mirror's batches.
class RedisServices {
 public:
  // Does not wait for Redis.
  static Result<std::unique_ptr<RedisServices>> Start(const redis::Options& options);

  SharedCache& rows() { return *rows_; }
  ScanLock& lock() { return *lock_; }
  std::unique_ptr<Mirror> NewMirror(const MirrorOptions& options);

  // What stands in the way of these guards' use of Redis. Changes nothing.
  Findings Check(std::span<const GuardOptions> guards);

 private:
  std::unique_ptr<SharedCache> rows_;
  std::unique_ptr<redis::Client> patient_;
  std::unique_ptr<ScanLock> lock_;
};

}  // namespace keysieve

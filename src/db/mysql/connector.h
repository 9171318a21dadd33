#pragma once

#include <mutex>

#include "db/mysql/connection.h"

namespace keysieve::mysql {

// Opens all connections to one endpoint. After a failure it fails at once for a growing while, so
// that a server in trouble is not stormed. Thread-safe.
class Connector {
 public:
  explicit Connector(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  // If this reaches another server than the last one did, as after a failover, all older
  // connections stop being reusable.
  Result<std::unique_ptr<Connection>> Connect(std::optional<Duration> timeout = {});

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  const Endpoint endpoint_;
  std::mutex mutex_;  // Guards all below.
  Error last_error_;
  Duration back_off_{0};
  TimePoint retry_at_ = TimePoint::min();
  std::string identity_;
  std::shared_ptr<std::atomic<bool>> retired_;
};

}  // namespace keysieve::mysql

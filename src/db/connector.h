#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/back_off.h"
#include "db/endpoint.h"
#include "db/pool.h"

namespace keysieve {

// Opens and pools the connections to one server, for its sources and its feed. After a failure it
// fails at once for a growing while, so that a server in trouble is not stormed. Thread-safe.
template <typename Connection>
class Connector : public Pool<Connection> {
 public:
  explicit Connector(Endpoint endpoint)
      : Pool<Connection>([this] { return Connect(); }), endpoint_(std::move(endpoint)) {}

  // If this reaches another server than the last one did, as after a failover, all older
  // connections stop being reusable.
  Result<std::unique_ptr<Connection>> Connect(std::optional<Duration> timeout = {}) {
    MutexLock lock(mutex_);
    if (SystemClock().Now() < retry_at_) return last_error_;
    lock.unlock();
    auto connection = Connection::Open(endpoint_, timeout.value_or(endpoint_.timeout));
    lock.lock();
    if (!connection.ok()) {
      last_error_ = connection.error();
      retry_at_ = SystemClock().Now() + back_off_.Next();
      return connection;
    }
    back_off_.Reset();
    if (const std::string& reached = (*connection)->identity(); reached != identity_) {
      identity_ = reached;
      if (retired_) *retired_ = true;
      retired_ = std::make_shared<std::atomic<bool>>(false);
    }
    (*connection)->RetireWhen(retired_);
    return connection;
  }

  // For work that may take much longer than a read.
  auto ConnectPatiently() { return Connect(30 * endpoint_.timeout); }

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  const Endpoint endpoint_;
  Mutex mutex_;
  Error last_error_ GUARDED_BY(mutex_);
  BackOff back_off_ GUARDED_BY(mutex_){std::chrono::milliseconds(25), std::chrono::seconds(1)};
  TimePoint retry_at_ GUARDED_BY(mutex_) = TimePoint::min();
  std::string identity_ GUARDED_BY(mutex_);
  std::shared_ptr<std::atomic<bool>> retired_ GUARDED_BY(mutex_);
};

}  // namespace keysieve

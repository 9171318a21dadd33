#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "base/result.h"
#include "db/endpoint.h"

namespace keysieve {

// Opens all connections to one endpoint. After a failure it fails at once for a growing while, so
// that a server in trouble is not stormed. Thread-safe.
template <typename Connection>
class Connector {
 public:
  explicit Connector(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  // If this reaches another server than the last one did, as after a failover, all older
  // connections stop being reusable.
  Result<std::unique_ptr<Connection>> Connect(std::optional<Duration> timeout = {}) {
    using namespace std::chrono_literals;
    std::unique_lock lock(mutex_);
    if (SystemClock().Now() < retry_at_) return last_error_;
    lock.unlock();
    auto connection = Connection::Open(endpoint_, timeout.value_or(endpoint_.timeout));
    lock.lock();
    if (!connection.ok()) {
      last_error_ = connection.error();
      back_off_ = std::clamp<Duration>(2 * back_off_, 25ms, 1s);
      retry_at_ = SystemClock().Now() + back_off_;
      return connection;
    }
    back_off_ = 0s;
    if (const std::string& reached = (*connection)->server().identity; reached != identity_) {
      identity_ = reached;
      if (retired_) *retired_ = true;
      retired_ = std::make_shared<std::atomic<bool>>(false);
    }
    (*connection)->RetireWhen(retired_);
    return connection;
  }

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

}  // namespace keysieve

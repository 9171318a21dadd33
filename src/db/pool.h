#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/back_off.h"
#include "base/mutex.h"
#include "base/result.h"
#include "db/endpoint.h"

namespace keysieve {

// Keeps idle connections for a database's sources to reuse. Its callers' threads bound their
// number. Thread-safe. A Connection has `bool reusable() const`.
template <typename Connection>
class Pool {
 public:
  using Open = std::function<Result<std::unique_ptr<Connection>>()>;
  // Gives the connection back when it is destroyed.
  using Lease = std::unique_ptr<Connection, std::function<void(Connection*)>>;

  explicit Pool(Open open) : open_(std::move(open)) {}

  Result<Lease> Take() {
    std::unique_ptr<Connection> connection = TakeIdle();
    while (connection && !connection->reusable()) connection = TakeIdle();
    if (!connection) {
      KS_ASSIGN(connection, open_());
    }
    return Lease(connection.release(), [this](Connection* used) {
      const MutexLock lock(mutex_);
      idle_.emplace_back(used);
    });
  }

 private:
  std::unique_ptr<Connection> TakeIdle() {
    const MutexLock lock(mutex_);
    if (idle_.empty()) return nullptr;
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  const Open open_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ GUARDED_BY(mutex_);
};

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

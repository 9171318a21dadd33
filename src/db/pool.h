#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "base/result.h"

namespace keysieve {

// Keeps idle connections to a file for its sources to reuse. Its callers' threads bound their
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

  void CloseIdle() {
    while (TakeIdle()) {
    }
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

}  // namespace keysieve

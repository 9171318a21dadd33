#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/result.h"

namespace keysieve {

// Keeps idle connections for reuse. Its callers' threads bound their number. Thread-safe.
// A Connection has `bool reusable() const`.
template <typename Connection>
class Pool {
 public:
  using Connect = std::function<Result<std::unique_ptr<Connection>>()>;
  // Gives the connection back when it is destroyed.
  using Lease = std::unique_ptr<Connection, std::function<void(Connection*)>>;

  explicit Pool(Connect connect) : connect_(std::move(connect)) {}

  Result<Lease> Take() {
    std::unique_ptr<Connection> connection = TakeIdle();
    while (connection && !connection->reusable()) connection = TakeIdle();
    if (!connection) {
      KS_ASSIGN(connection, connect_());
    }
    return Lease(connection.release(), [this](Connection* used) {
      const std::lock_guard lock(mutex_);
      idle_.emplace_back(used);
    });
  }

 private:
  std::unique_ptr<Connection> TakeIdle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  const Connect connect_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;  // Guarded by mutex_.
};

}  // namespace keysieve

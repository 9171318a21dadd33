#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>

#include "base/mutex.h"
#include "db/server_connection.h"

namespace keysieve {

// A node's connections to a server, for reads. It opens one at a time. When it cannot, its callers
// share those that it has, in the order in which they came. Thread-safe.
class ServerPool {
 public:
  using Owned = std::unique_ptr<ServerConnection>;
  enum class Opening {
    kFirst,
    kReplacement,  // For the only one, which a statement has ended. A large row can do that.
    kAnother,
  };
  using Open = std::function<Result<Owned>(Opening)>;

  // `max_wait` bounds the wait for a busy connection.
  explicit ServerPool(Duration max_wait) : max_wait_(max_wait) {}

  // With an empty `open`, it only waits. What it returns must be given back.
  Result<Owned> Take(const Open& open);
  void GiveBack(Owned connection);

  void CloseIdle();
  // Both keep one, since the server may have no room when it is next needed.
  void CloseIdleSince(TimePoint time);
  void Shrink();  // Those that are busy close when they come back.

  // Whether several were busy at once since the last call.
  bool TakeOverlapped();

 private:
  struct Idle {
    Owned connection;
    TimePoint since;
  };

  Owned TakeIdle(std::vector<Owned>& dead) REQUIRES(mutex_);
  void CountBusy() REQUIRES(mutex_);

  const Duration max_wait_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Idle> idle_ GUARDED_BY(mutex_);      // The last is used first, so that the others age.
  std::deque<uint64_t> line_ GUARDED_BY(mutex_);  // Tickets, in order.
  uint64_t tickets_ GUARDED_BY(mutex_) = 0;
  size_t busy_ GUARDED_BY(mutex_) = 0;
  bool overlapped_ GUARDED_BY(mutex_) = false;
  bool shrinking_ GUARDED_BY(mutex_) = false;
  bool lost_last_ GUARDED_BY(mutex_) = false;
  bool opening_ GUARDED_BY(mutex_) = false;
  uint64_t failures_ GUARDED_BY(mutex_) = 0;
  bool only_spare_failed_ GUARDED_BY(mutex_) = false;
  Error last_failure_ GUARDED_BY(mutex_){"no connection is free"};
};

}  // namespace keysieve

#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/result.h"

namespace keysieve {

// How much of one log stream has reached the sinks. The feed's thread advances it, and fences wait
// on it. Thread-safe.
template <typename Position>
class StreamProgress {
 public:
  using Predicate = std::function<bool(const Position&)>;

  // Waking a fence for each step of a large transaction would cost more than decoding it.
  void Advance(const Position& position) {
    const MutexLock lock(mutex_);
    applied_ = position;
    if (std::ranges::any_of(awaited_,
                            [&](const Predicate* reached) { return (*reached)(position); }))
      changed_.notify_all();
  }

  // Returns false if the stream had ended already. The first reason stands.
  bool End(const Error& why) {
    const MutexLock lock(mutex_);
    changed_.notify_all();
    return status_.ok() && std::exchange(status_, why).ok();
  }

  // Waits until `reached(position)` or the stream's end. Returns false if `deadline` comes first.
  bool Await(TimePoint deadline, const Predicate& reached) {
    MutexLock lock(mutex_);
    awaited_.push_back(&reached);
    const bool in_time = changed_.wait_until(
        lock, deadline, [&]() REQUIRES(mutex_) { return !status_.ok() || reached(applied_); });
    std::erase(awaited_, &reached);
    return in_time;
  }

  Position applied() const {
    const MutexLock lock(mutex_);
    return applied_;
  }

  // Fails once the stream has ended.
  Status status() const {
    const MutexLock lock(mutex_);
    return status_;
  }

 private:
  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  Position applied_ GUARDED_BY(mutex_){};
  std::vector<const Predicate*> awaited_ GUARDED_BY(mutex_);
  Status status_ GUARDED_BY(mutex_);
};

}  // namespace keysieve

#pragma once

#include <condition_variable>
#include <stop_token>

#include "base/clock.h"
#include "base/mutex.h"

namespace keysieve {

// Wakes one background thread. A Set() that comes before the wait is not lost.
class Event {
 public:
  void Set() {
    const MutexLock lock(mutex_);
    set_ = true;
    changed_.notify_one();
  }

  // Returns after Set(), after `timeout`, or once a stop is requested.
  void Wait(Duration timeout, const std::stop_token& stop) {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, stop, timeout, [this]() REQUIRES(mutex_) { return set_; });
    set_ = false;
  }

 private:
  Mutex mutex_;
  std::condition_variable_any changed_;
  bool set_ GUARDED_BY(mutex_) = false;
};

}  // namespace keysieve

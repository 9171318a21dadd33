#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/clock.h"

namespace keysieve {

// Wakes one background thread. A Set() that comes before the wait is not lost.
class Event {
 public:
  void Set() {
    const std::lock_guard lock(mutex_);
    set_ = true;
    changed_.notify_one();
  }

  // Returns after Set(), after `timeout`, or once a stop is requested.
  void Wait(Duration timeout, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, timeout, [this] { return set_; });
    set_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool set_ = false;  // Guarded by mutex_.
};

}  // namespace keysieve

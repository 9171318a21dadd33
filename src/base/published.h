#pragma once

#include <memory>
#include <mutex>

namespace keysieve {

// A value that is replaced whole, and that readers keep for as long as they need. Thread-safe.
template <typename T>
class Published {
 public:
  Published(std::shared_ptr<const T> value) : value_(std::move(value)) {}

  std::shared_ptr<const T> Get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void Set(std::shared_ptr<const T> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);  // The old one is destroyed outside the lock.
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
};

}  // namespace keysieve

#pragma once

#include <memory>

#include "base/mutex.h"
#include "base/per_core.h"

namespace keysieve {

// A value that every lookup reads and that is seldom replaced, such as a guard's view. Readers keep
// it for as long as they need. Each core has a lock and a reference count of its own. Thread-safe.
template <typename T>
class Published {
 public:
  Published(const std::shared_ptr<const T>& value) { Set(value); }

  std::shared_ptr<const T> Get() const {
    Copy& copy = copies_.local();
    const MutexLock lock(copy.mutex);
    return copy.value;
  }

  // Until this returns, readers may get either value.
  void Set(const std::shared_ptr<const T>& value) {
    for (Copy& copy : copies_.all()) {
      std::shared_ptr<const T> counted_apart(std::make_shared<Owner>(value), value.get());
      const MutexLock lock(copy.mutex);
      copy.value.swap(counted_apart);  // The old one is destroyed outside the lock.
    }
  }

 private:
  struct alignas(64) Owner {
    explicit Owner(std::shared_ptr<const T> owned) : value(std::move(owned)) {}
    std::shared_ptr<const T> value;
  };
  struct Copy {
    Mutex mutex;
    std::shared_ptr<const T> value GUARDED_BY(mutex);
  };

  PerCore<Copy> copies_;
};

}  // namespace keysieve

#pragma once

#include <mutex>

// The locks that all code uses. Members say which lock guards them, and clang checks that when
// scripts/lint runs (-Wthread-safety).

#ifdef __clang__
#define KS_ANNOTATE(attribute) __attribute__((attribute))
#else
#define KS_ANNOTATE(attribute)
#endif
#define GUARDED_BY(mutex) KS_ANNOTATE(guarded_by(mutex))
#define REQUIRES(...) KS_ANNOTATE(requires_capability(__VA_ARGS__))

namespace keysieve {

class KS_ANNOTATE(capability("mutex")) Mutex {
 private:
  friend class MutexLock;
  std::mutex mutex_;
};

// Holds a Mutex for its scope. A std::condition_variable_any can wait on it.
class KS_ANNOTATE(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) KS_ANNOTATE(acquire_capability(mutex)) : lock_(mutex.mutex_) {}
  ~MutexLock() KS_ANNOTATE(release_capability()) = default;

  void lock() KS_ANNOTATE(acquire_capability()) { lock_.lock(); }
  void unlock() KS_ANNOTATE(release_capability()) { lock_.unlock(); }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace keysieve

#pragma once

#include <sched.h>
#include <sys/sysinfo.h>

#include <bit>
#include <vector>

namespace keysieve {

// One T for each core, on cache lines of its own, so that lookups on different cores share no lock
// and no write. A thread may move to another core at any time, so T must still be thread-safe.
template <typename T>
class PerCore {
 public:
  T& local() const { return slots_[static_cast<size_t>(sched_getcpu()) & (slots_.size() - 1)]; }
  auto& all() const { return slots_; }

 private:
  struct alignas(64) Slot : T {};

  static size_t Count() {
    static const size_t kCount = std::bit_ceil<size_t>(get_nprocs());
    return kCount;
  }

  mutable std::vector<Slot> slots_ = std::vector<Slot>(Count());
};

}  // namespace keysieve

#pragma once

#include <atomic>
#include <cstdint>

#include "base/per_core.h"

namespace keysieve {

// A counter for hot paths: each core adds to its own part, and readers sum them.
class Counter {
 public:
  void Add(uint64_t amount = 1) {
    if (amount > 0) parts_.local().fetch_add(amount, std::memory_order_relaxed);
  }

  uint64_t Sum() const {
    uint64_t sum = 0;
    for (const auto& part : parts_.all()) sum += part.load(std::memory_order_relaxed);
    return sum;
  }

 private:
  PerCore<std::atomic<uint64_t>> parts_;
};

}  // namespace keysieve

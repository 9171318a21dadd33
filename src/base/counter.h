#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace keysieve {

// A counter for hot paths: threads add on separate cache lines, and readers sum them.
class Counter {
 public:
  void Add(uint64_t amount = 1) {
    stripes_[ThreadStripe()].value.fetch_add(amount, std::memory_order_relaxed);
  }

  uint64_t Sum() const {
    uint64_t sum = 0;
    for (const Stripe& stripe : stripes_) sum += stripe.value.load(std::memory_order_relaxed);
    return sum;
  }

 private:
  static constexpr size_t kStripes = 32;
  struct alignas(64) Stripe {
    std::atomic<uint64_t> value{0};
  };

  static size_t ThreadStripe() {
    static std::atomic<size_t> threads{0};
    thread_local const size_t stripe = threads++ % kStripes;
    return stripe;
  }

  std::array<Stripe, kStripes> stripes_;
};

}  // namespace keysieve

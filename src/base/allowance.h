#pragma once

#include <atomic>
#include <cstddef>

namespace keysieve {

// The bytes that one client's unsent replies keep in memory.
struct Allowance {
  static constexpr size_t kLimit = 64 << 20;

  std::atomic<size_t> held{0};
  const void* last = nullptr;  // What was counted last: many replies in a row may share it.
};

}  // namespace keysieve

#pragma once

#include <cstddef>
#include <cstdint>

#include "filter/filter.h"

namespace keysieve {

// A blocked filter gives each key one cache line, and one bit in each of the line's words. The
// high half of the key's hash picks the line, and the low half picks the bits.
inline constexpr int kLineWords = 8;
inline constexpr uint64_t kLineBits = 512;
inline constexpr uint64_t kMaxLines = 0xffffffff;

struct Lines {
  uint64_t* words;  // Aligned to a cache line.
  uint64_t count;
  uint64_t seed;
};

// Any number of threads may probe while one adds.
struct BlockedKernel {
  bool (*probe_one)(const Lines& lines, uint64_t key);
  void (*probe)(const Lines& lines, const uint64_t* keys, size_t count, uint8_t* answers);
  size_t (*add)(const Lines& lines, const uint64_t* keys, size_t count, uint8_t* fresh);
};

BlockedKernel KernelFor(CpuPath path);

}  // namespace keysieve

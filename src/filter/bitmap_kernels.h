#pragma once

#include <cstddef>
#include <cstdint>

#include "filter/filter.h"

namespace keysieve {

// The part of an exact set that lies in one piece of memory, so that a key's word is found by
// arithmetic alone.
struct Bitmap {
  const uint64_t* words = nullptr;
  uint64_t first = 0;  // The key of the first bit: a multiple of 64.
  uint64_t bits = 0;
};

// No key of the set, taken as a signed number, lies outside these.
struct Bounds {
  int64_t lowest;
  int64_t highest;
};

inline constexpr size_t kBitmapGroup = 8;
inline constexpr size_t kMostBitmapKeys = 1024;

// Answers the keys that lie in the bitmap or out of bounds. Lists the positions of the others in
// `unanswered`, which has room for `count`, and returns their number. `count` is a multiple of
// kBitmapGroup, up to kMostBitmapKeys. Any number of threads may probe while one sets bits.
using BitmapKernel = size_t (*)(const Bitmap& bitmap, Bounds bounds, const uint64_t* keys,
                                size_t count, uint8_t* answers, uint16_t* unanswered);

// Null for the portable path: without vectors, the set's table of pages is as fast.
BitmapKernel BitmapKernelFor(CpuPath path);

}  // namespace keysieve

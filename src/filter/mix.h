#pragma once

#include <cstdint>

// Spreads an integer's bits, for the filters and hash tables. Stored filters depend on it.
namespace keysieve {

inline constexpr uint64_t kMixFirst = 0xbf58476d1ce4e5b9;
inline constexpr uint64_t kMixSecond = 0x94d049bb133111eb;

// SplitMix64's finaliser: a bijection in which each input bit affects every output bit. Weaker
// mixes raise the false-positive rate on sequential and strided ids.
constexpr uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * kMixFirst;
  x = (x ^ (x >> 27)) * kMixSecond;
  return x ^ (x >> 31);
}

}  // namespace keysieve

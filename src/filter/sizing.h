#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/result.h"

// How large a filter must be, and how often it will be wrong. Builds and `keysieve plan` ask.
namespace keysieve {

// The values are stored in filter files. The first three are Bloom filters.
enum class FilterKind {
  kBlocked = 0,
  kClassic = 1,
  kCounting = 2,
  kExact = 3,
  kAuto = 4,  // Only a guard's setting: exact while that is smaller, else blocked.
};
inline constexpr std::array<std::string_view, 4> kFilterKindNames = {"blocked", "classic",
                                                                     "counting", "exact"};

struct FilterShape {
  FilterKind kind = FilterKind::kBlocked;
  uint64_t bits = 0;  // In a counting filter, counters.
  uint32_t hashes = 0;

  uint64_t bytes() const { return (bits * (kind == FilterKind::kCounting ? 4 : 1) + 63) / 64 * 8; }
  // Whether PlanFilter() could have made it.
  bool valid() const;
  bool operator==(const FilterShape&) const = default;
};

// How many keys a filter for a table of `rows` is sized for.
inline uint64_t CapacityFor(uint64_t rows) {
  return std::max<uint64_t>(1000, rows + rows * 3 / 10);
}

// The smallest Bloom filter of `kind` that gives false positives at `rate` when it holds `keys`
// keys. A classic one has the textbook size: m = -n ln p / (ln 2)^2 bits and k = m/n ln 2 hashes.
Result<FilterShape> PlanFilter(FilterKind kind, uint64_t keys, double rate);

// The false-positive rate to expect of `shape` when it holds `keys` keys.
double PredictedRate(const FilterShape& shape, uint64_t keys);

}  // namespace keysieve

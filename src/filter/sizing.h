#pragma once

#include <cstdint>

#include "base/result.h"

namespace keysieve {

enum class FilterKind { kBlocked, kClassic };

struct FilterShape {
  FilterKind kind = FilterKind::kBlocked;
  uint64_t bits = 0;
  uint32_t hashes = 0;

  uint64_t bytes() const { return (bits + 63) / 64 * 8; }
};

// The smallest filter of `kind` that gives false positives at `rate` when it holds `keys` keys.
// A classic one has the textbook size: m = -n ln p / (ln 2)^2 bits and k = m/n ln 2 hashes.
Result<FilterShape> PlanFilter(FilterKind kind, uint64_t keys, double rate);

// The false-positive rate to expect of `shape` when it holds `keys` keys.
double PredictedRate(const FilterShape& shape, uint64_t keys);

}  // namespace keysieve

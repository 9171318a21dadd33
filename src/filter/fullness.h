#pragma once

#include <cmath>

#include "filter/filter.h"

namespace keysieve {

// How many different keys a filter holds, to judge by its bits (Swamidass and Baldi, 2007).
inline uint64_t EstimateKeys(const Filter& filter) {
  const auto cells = static_cast<double>(filter.shape().bits);
  const double fill = std::min(filter.Fill(), 1 - 0.5 / cells);
  return static_cast<uint64_t>(std::llround(-cells / filter.shape().hashes * std::log1p(-fill)));
}

}  // namespace keysieve

#include "filter/sizing.h"

#include <cmath>
#include <numbers>

#include "base/text.h"
#include "filter/blocked_kernels.h"

namespace keysieve {
namespace {

constexpr double kMaxBits = static_cast<double>(kMaxLines) * kLineBits;

// Keys fall on lines in a Poisson distribution, and crowded lines give most false positives
// (Putze, Sanders and Singler, "Cache-, Hash- and Space-Efficient Bloom Filters", 2007).
double BlockedRate(double keys_per_line) {
  if (keys_per_line > 700) return 1;  // Every bit is set, and exp() below would underflow.
  double rate = 0;
  double chance = std::exp(-keys_per_line);
  for (int keys = 1; keys < 2 * keys_per_line + 60; ++keys) {
    chance *= keys_per_line / keys;
    const double bit_is_set = 1 - std::pow(1 - 1.0 / 64, keys);
    // A line's bits are chosen by 32 bits of the hash, which two keys can share.
    rate += chance * (std::pow(bit_is_set, kLineWords) + keys * 0x1p-32);
  }
  return rate;
}

double BlockedBits(double keys, double rate) {
  double fits = 0;
  double too_full = 700;
  for (int step = 0; step < 64; ++step) {
    const double keys_per_line = (fits + too_full) / 2;
    (BlockedRate(keys_per_line) <= rate ? fits : too_full) = keys_per_line;
  }
  return std::ceil(keys / fits) * kLineBits;
}

}  // namespace

bool FilterShape::valid() const {
  constexpr uint32_t kMaxHashes = 1100;  // For the least rate that a double can hold.
  if (bits == 0 || bits > kMaxLines * kLineBits) return false;
  if (kind == FilterKind::kBlocked) return bits % kLineBits == 0 && hashes == kLineWords;
  return (kind == FilterKind::kClassic || kind == FilterKind::kCounting) && hashes >= 1 &&
         hashes <= kMaxHashes;
}

Result<FilterShape> PlanFilter(FilterKind kind, uint64_t keys, double rate) {
  using std::numbers::ln2;
  if (std::isnan(rate) || rate <= 0 || rate >= 1) {
    return Error{"the false-positive rate must be between 0 and 1, such as 0.01 for 1%"};
  }
  const auto n = static_cast<double>(std::max<uint64_t>(keys, 1));
  const bool blocked = kind == FilterKind::kBlocked;
  const double bits = blocked ? BlockedBits(n, rate) : std::ceil(-n * std::log(rate) / (ln2 * ln2));
  if (bits > kMaxBits) {
    return Error{Cat("a filter for ", FormatCount(keys), " keys at that rate is over the limit of ",
                     FormatBytes(kMaxLines * kLineBits / 8), "; raise the false-positive rate")};
  }
  const double hashes = blocked ? kLineWords : std::max(1.0, std::round(bits / n * ln2));
  return FilterShape{kind, static_cast<uint64_t>(bits), static_cast<uint32_t>(hashes)};
}

double PredictedRate(const FilterShape& shape, uint64_t keys) {
  const double keys_per_bit = static_cast<double>(keys) / static_cast<double>(shape.bits);
  if (shape.kind == FilterKind::kBlocked) return BlockedRate(keys_per_bit * kLineBits);
  return std::pow(-std::expm1(-keys_per_bit * shape.hashes), shape.hashes);
}

}  // namespace keysieve

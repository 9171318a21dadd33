#pragma once

#include <cstdint>
#include <memory>
#include <numeric>

#include "shard/filter_chain.h"

namespace keysieve {

// The numbers from `least` to `most`, in steps. It is all that need be known of a shard that holds
// a range of ids, or those with one remainder.
struct Progression {
  bool empty() const { return least > most; }

  // Takes in as few other numbers as it can.
  void Add(uint64_t number) {
    const uint64_t distance = empty() ? 0 : Distance(number, least);
    if (step == 0 || distance % step != 0) step = std::gcd(step, distance);
    least = std::min(least, number);
    most = std::max(most, number);
  }

  bool Contains(uint64_t number) const {
    return number >= least && number <= most && (step <= 1 || (number - least) % step == 0);
  }

  bool MayOverlap(const Progression& other) const {
    if (std::max(least, other.least) > std::min(most, other.most)) return false;
    const uint64_t common = step == other.step ? step : std::gcd(step, other.step);
    return common <= 1 || Distance(least, other.least) % common == 0;
  }

  // Whether so many different ones of its numbers are nearly all of them.
  bool IsFilledBy(uint64_t count) const {
    return step == 0 || (most - least) / step <= count + count / 50;
  }

  static uint64_t Distance(uint64_t a, uint64_t b) { return a > b ? a - b : b - a; }

  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  uint64_t step = 0;  // 0 while it has one number at most.
};

// Which keys a shard may hold, so that a Search reads few shards. The guard's own filter has the
// keys of all shards, and cannot tell where one is. Copies share the chains.
struct ShardKeys {
  bool MayHold(uint64_t digest) const {
    if (scanned && scanned->holds_any()) return true;
    if (range.Contains(digest) && (!scanned || scanned->MayContain(digest))) return true;
    return added && added->MayContain(digest);
  }

  uint64_t bytes() const { return (scanned ? scanned->bytes() : 0) + (added ? added->bytes() : 0); }

  Progression range;                     // Of the keys that its scan found.
  std::shared_ptr<FilterChain> scanned;  // Those keys. Null if `range` tells them well enough.
  std::shared_ptr<FilterChain> added;    // By the feed, since the scan began.
};

}  // namespace keysieve

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "cache/shared_text.h"

namespace keysieve {

// A thread-safe cache with a limit in bytes, its own bookkeeping included. It evicts by SIEVE
// (Zhang and others, NSDI 2024), so keys that are asked for once do not push out hot ones.
//
// Entries live in spaces. Leaving a space for a new one forgets its entries at once; they are
// never hit again, so they are evicted soon.
class SieveCache {
 public:
  using Space = uint64_t;
  // Where misses are the rule, most of them are found without a lock.
  enum class Usually { kHit, kMissed };

  explicit SieveCache(uint64_t limit_bytes, Usually usually = Usually::kHit);
  ~SieveCache();

  // Later spaces have higher numbers.
  static Space NewSpace();
  // What an entry counts towards the limit.
  static uint64_t BytesFor(std::string_view id, std::string_view value);

  std::optional<SharedText> Get(Space space, std::string_view id, TimePoint now);
  void Put(Space space, std::string_view id, std::string_view value, TimePoint expires);
  // Returns whether the entry was there, and had been hit.
  bool Erase(Space space, std::string_view id);

  struct Census {
    uint64_t entries = 0;
    uint64_t hit = 0;
    uint64_t bytes = 0;
  };
  // Removes all entries that have expired, or whose space is not `in_use`. Counts those of `space`.
  Census Sweep(Space space, const std::function<bool(Space)>& in_use, TimePoint now);

  uint64_t bytes() const { return bytes_; }
  uint64_t limit() const { return limit_; }

 private:
  class Shard;
  size_t ShardOf(size_t hash) const;
  // How many entries have a hash like that. Null if that is not counted.
  std::atomic<uint8_t>* CountOf(size_t hash);

  const uint64_t limit_;
  // Of all shards, so that a large row fits however many there are.
  std::atomic<uint64_t> bytes_{0};
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<std::atomic<uint8_t>> counts_;
  Mutex sweeping_;
};

}  // namespace keysieve

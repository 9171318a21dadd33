#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "cache/answer.h"

namespace keysieve {

// A thread-safe cache with a limit in bytes, its own bookkeeping included. It evicts by SIEVE
// (Zhang and others, NSDI 2024), so keys that are asked for once do not push out hot ones.
//
// Entries live in spaces. Leaving a space for a new one forgets its entries at once; they are
// never hit again, so they are evicted soon.
class SieveCache {
 public:
  using Space = uint64_t;

  explicit SieveCache(uint64_t limit_bytes);
  ~SieveCache();

  static Space NewSpace();

  // The value may be null.
  std::optional<SharedText> Get(Space space, std::string_view id, TimePoint now);
  void Put(Space space, std::string_view id, SharedText value, TimePoint expires);
  void Erase(Space space, std::string_view id);

  uint64_t bytes() const { return bytes_; }

 private:
  class Shard;
  size_t ShardOf(size_t hash) const;

  const uint64_t limit_;
  std::atomic<uint64_t> bytes_{
      0};  // Of all shards, so that a large row fits however many there are.
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace keysieve

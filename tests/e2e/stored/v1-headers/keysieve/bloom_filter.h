#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "keysieve/result.h"

namespace keysieve {

// A set that may take an absent key for a present one, but never the reverse.
//
// Keys are byte strings or 64-bit integers; the text "7" and the integer 7 are different keys,
// and `keysieve filter` adds only text.
// All calls are thread-safe, and MayContain() takes no lock. The batch calls are several times
// faster a key once the filter outgrows the CPU's caches.
class BloomFilter {
 public:
  enum class Kind {
    kBlocked,   // The fastest: one cache line a key. 10.1 bits a key at 1%.
    kClassic,   // The textbook filter: 9.6 bits, and much smaller at rates under 0.01%.
    kCounting,  // Four times as large as that, and has Remove().
  };

  struct Options {
    uint64_t capacity = 0;  // Past this many keys, the rate rises.
    double false_positive_rate = 0.01;
    Kind kind = Kind::kBlocked;
    // Make it random and secret if others choose the keys, or they can work out false positives.
    uint64_t seed = 0;
  };

  static Result<BloomFilter> Create(const Options& options);
  // Reads what Save() or `keysieve filter build` wrote, in this version or an earlier one.
  static Result<BloomFilter> Load(const std::string& path);

  BloomFilter(BloomFilter&&) noexcept;
  BloomFilter& operator=(BloomFilter&&) noexcept;
  ~BloomFilter();

  // These return whether the key was surely absent before, or how many were.
  bool Add(std::string_view key);
  bool Add(uint64_t key);
  size_t AddBatch(std::span<const std::string_view> keys);
  size_t AddBatch(std::span<const uint64_t> keys);

  // False means that the key was never added. `answers` must have room for one a key.
  bool MayContain(std::string_view key) const;
  bool MayContain(uint64_t key) const;
  void MayContainBatch(std::span<const std::string_view> keys, bool* answers) const;
  void MayContainBatch(std::span<const uint64_t> keys, bool* answers) const;

  // Undoes one Add() in a counting filter. It is safe only for a key that you know was added, and
  // no more often than it was: removing a false positive makes the filter deny other keys. Fails,
  // and changes nothing, for another kind of filter or a key that is surely absent.
  Status Remove(std::string_view key);
  Status Remove(uint64_t key);

  // Adds all keys of a filter that was created with the same options.
  Status Merge(const BloomFilter& other);

  // Of different keys, and of false positives now. Each reads the whole filter.
  uint64_t EstimatedCount() const;
  double EstimatedRate() const;

  // Replaces the file atomically.
  Status Save(const std::string& path) const;

 private:
  struct Parts;
  explicit BloomFilter(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace keysieve

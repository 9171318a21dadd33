#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/result.h"
#include "filter/sizing.h"

namespace keysieve {

// Instruction sets for the blocked filter. All of them set and test the same bits.
enum class CpuPath { kPortable, kAvx2, kAvx512 };
CpuPath BestCpuPath();

// A Bloom filter of 64-bit keys. Other keys go through Digest() first.
//
// Thread-safe. Readers take no lock, and see every key whose Add() happened before their call.
// The batch calls are several times faster a key once the filter outgrows the CPU's caches.
class Filter {
 public:
  // `shape` comes from PlanFilter(). `path` must not be above BestCpuPath().
  static Result<std::unique_ptr<Filter>> Create(const FilterShape& shape, uint64_t seed,
                                                CpuPath path = BestCpuPath());
  virtual ~Filter() = default;

  // Returns how many of the keys were not already reported as present.
  virtual size_t Add(std::span<const uint64_t> keys) = 0;
  bool Add(uint64_t key) { return Add({&key, 1}) == 1; }

  // False means that the key was never added. `answers` gets a 0 or 1 for each key.
  virtual bool MayContain(uint64_t key) const = 0;
  virtual void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const = 0;

  // The bits. Not to be read during an Add().
  virtual std::span<const uint64_t> words() const = 0;

  // The 64-bit key that stands for `bytes` in this filter.
  uint64_t Digest(std::string_view bytes) const;

  const FilterShape& shape() const { return shape_; }
  uint64_t seed() const { return seed_; }

 protected:
  Filter(const FilterShape& shape, uint64_t seed) : shape_(shape), seed_(seed) {}

 private:
  const FilterShape shape_;
  const uint64_t seed_;
};

}  // namespace keysieve

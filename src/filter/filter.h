#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/hash.h"
#include "base/mutex.h"
#include "base/result.h"
#include "filter/pages.h"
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
  // The filter whose bits are the first shape.bytes() of `pages`.
  static std::unique_ptr<Filter> Over(Pages pages, const FilterShape& shape, uint64_t seed,
                                      CpuPath path = BestCpuPath());
  virtual ~Filter() = default;

  // Returns how many of the keys were not already reported as present. `fresh`, if given, gets a 1
  // for each of those and a 0 for the others.
  size_t Add(std::span<const uint64_t> keys, uint8_t* fresh = nullptr) {
    const MutexLock lock(writer_);
    return Insert(keys, fresh);
  }
  bool Add(uint64_t key) { return Add({&key, 1}) == 1; }

  // False means that the key was never added. `answers` gets a 0 or 1 for each key.
  virtual bool MayContain(uint64_t key) const = 0;
  virtual void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const = 0;

  // Only a counting filter can. Returns false, and changes nothing, if the key is surely absent.
  virtual bool Remove(uint64_t /*key*/) { return false; }
  // Adds the keys of a filter with the same shape and seed.
  void Merge(const Filter& other);
  // The share of its bits, or of its counters, that are not zero.
  double Fill() const;
  // How many different keys it holds, to judge by its bits (Swamidass and Baldi, 2007).
  uint64_t EstimateKeys() const;

  // The bits. Not to be read during an Add(), unlike a copy.
  std::span<const uint64_t> words() const { return {pages_.words(), shape_.bytes() / 8}; }
  void CopyWords(size_t first, std::span<uint64_t> out) const;

  // The 64-bit key that stands for `bytes` in this filter.
  uint64_t Digest(std::string_view bytes) const { return Hash(bytes, seed_); }

  const FilterShape& shape() const { return shape_; }
  uint64_t seed() const { return seed_; }

 protected:
  Filter(Pages pages, const FilterShape& shape, uint64_t seed)
      : pages_(std::move(pages)), shape_(shape), seed_(seed) {}

  virtual size_t Insert(std::span<const uint64_t> keys, uint8_t* fresh) = 0;
  virtual uint64_t Union(uint64_t word, uint64_t other) const { return word | other; }
  // One bit for each of the word's cells that is in use.
  virtual uint64_t Used(uint64_t word) const { return word; }

  const Pages pages_;
  // Words are read, changed and stored whole, so two writers would lose keys.
  mutable Mutex writer_;

 private:
  const FilterShape shape_;
  const uint64_t seed_;
};

}  // namespace keysieve

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/hash.h"
#include "base/mutex.h"
#include "base/result.h"
#include "filter/digest_set.h"
#include "filter/pages.h"
#include "filter/sizing.h"

namespace keysieve {

// Instruction sets for the blocked filter and the exact set. All set and test the same bits.
enum class CpuPath { kPortable, kAvx2, kAvx512 };
CpuPath BestCpuPath();

// A Bloom filter. Its readers take no lock. The batch calls are several times faster a key once the
// filter outgrows the CPU's caches.
class Filter : public DigestSet {
 public:
  // `shape` comes from PlanFilter(). `path` must not be above BestCpuPath().
  static Result<std::unique_ptr<Filter>> Create(const FilterShape& shape, uint64_t seed,
                                                CpuPath path = BestCpuPath());
  // The filter whose bits are the first shape.bytes() of `pages`.
  static std::unique_ptr<Filter> Over(Pages pages, const FilterShape& shape, uint64_t seed,
                                      CpuPath path = BestCpuPath());

  // Only a counting filter can. Returns false, and changes nothing, if the key is surely absent.
  virtual bool Remove(uint64_t /*key*/) { return false; }
  // Adds the keys of a filter with the same shape and seed.
  void Merge(const Filter& other);
  // The share of its bits, or of its counters, that are not zero.
  double Fill() const;
  // To judge by its bits (Swamidass and Baldi, 2007).
  uint64_t EstimateKeys() const final;

  // The bits. Not to be read during an Add(), unlike a copy.
  std::span<const uint64_t> words() const { return {pages_.words(), shape_.bytes() / 8}; }
  void CopyWords(size_t first, std::span<uint64_t> out) const;

  uint64_t Digest(std::string_view text) const final { return Hash(text, seed_); }
  uint64_t bytes() const final { return shape_.bytes(); }
  double RateWith(uint64_t keys) const final { return PredictedRate(shape_, keys); }
  const FilterShape& shape() const { return shape_; }
  uint64_t seed() const final { return seed_; }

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
  size_t LockAndInsert(std::span<const uint64_t> keys, uint8_t* fresh) final {
    const MutexLock lock(writer_);
    return Insert(keys, fresh);
  }

  const FilterShape shape_;
  const uint64_t seed_;
};

}  // namespace keysieve

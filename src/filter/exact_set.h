#pragma once

#include <atomic>
#include <vector>

#include "base/mutex.h"
#include "base/published.h"
#include "filter/digest_set.h"
#include "filter/filter.h"
#include "filter/pages.h"

namespace keysieve {

// A set of integers without false positives, for guards, `keysieve filter` and the library. Where
// ids lie close together it is a bitmap, in pages, and takes a bit for each id of their range. An
// id that lies alone takes up to 43 bytes. Readers on different cores share no lock.
class ExactSet final : public DigestSet {
 public:
  // `expected` keys get their pages in one piece of memory. `path` must not be above BestCpuPath().
  explicit ExactSet(uint64_t seed, uint64_t expected = 0, CpuPath path = BestCpuPath());
  // Reads what Runs() gave. Null if they are not well-formed.
  static std::unique_ptr<ExactSet> FromRuns(std::span<const uint64_t> runs, uint64_t seed);

  // What a set takes when its ids have no gaps.
  static uint64_t DenseBytes(uint64_t keys);

  bool MayContain(uint64_t key) const override;
  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override;
  // An integer in decimal is that integer. Any other text is hashed.
  uint64_t Digest(std::string_view text) const override;
  uint64_t seed() const override { return seed_; }
  uint64_t EstimateKeys() const override { return count_; }
  uint64_t bytes() const override { return bytes_; }
  double RateWith(uint64_t /*keys*/) const override { return 0; }

  // The stored form, as docs/formats.md describes it. It has all keys added before the call.
  std::vector<uint64_t> Runs() const;
  // Adds those keys to `other`.
  void CopyTo(DigestSet& other) const;

 private:
  struct Index;
  struct Loose {
    uint64_t number;  // The key, divided by 64.
    uint64_t bits;
  };

  size_t LockAndInsert(std::span<const uint64_t> keys, uint8_t* fresh) override;
  // Publishes a new index with the pages of `next`, and with pages or slots for `words`.
  void Arrange(std::shared_ptr<Index> next, std::vector<Loose> words) REQUIRES(writer_);
  uint64_t* NewPage(size_t pages_so_far) REQUIRES(writer_);

  const uint64_t seed_;
  const uint64_t expected_;
  const CpuPath path_;
  std::atomic<uint64_t> count_{0};
  std::atomic<uint64_t> bytes_{0};

  Mutex writer_;
  std::vector<Pages> slabs_ GUARDED_BY(writer_);
  std::span<uint64_t> unused_ GUARDED_BY(writer_);  // Of the last slab.
  std::shared_ptr<Index> index_ GUARDED_BY(writer_);
  Published<Index> published_{nullptr};
};

}  // namespace keysieve

#include "filter/filter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <vector>

#include "filter/blocked_kernels.h"
#include "filter/mix.h"

namespace keysieve {
namespace {

class BlockedFilter final : public Filter {
 public:
  BlockedFilter(Pages pages, const FilterShape& shape, uint64_t seed, CpuPath path)
      : Filter(std::move(pages), shape, seed),
        lines_{pages_.words(), shape.bits / kLineBits, seed},
        kernel_(KernelFor(path)) {}

  bool MayContain(uint64_t key) const override { return kernel_.probe_one(lines_, key); }
  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override {
    kernel_.probe(lines_, keys.data(), keys.size(), answers);
  }

 private:
  size_t Insert(std::span<const uint64_t> keys, uint8_t* fresh) override {
    return kernel_.add(lines_, keys.data(), keys.size(), fresh);
  }

  const Lines lines_;
  const BlockedKernel kernel_;
};

// The textbook filter: k cells anywhere among m. A cell is a bit in the classic filter, and a
// counter of four bits in the counting one. A cell that is full stays full, since nobody knows how
// many keys it stands for.
template <int kCellBits>
class ScatteredFilter final : public Filter {
 public:
  ScatteredFilter(Pages pages, const FilterShape& shape, uint64_t seed)
      : Filter(std::move(pages), shape, seed) {}

  bool MayContain(uint64_t key) const override {
    const uint64_t hash = Mix(key ^ seed());
    for (uint32_t i = 0; i < shape().hashes; ++i) {
      if (Locate(hash, i).value() == 0) return false;
    }
    return true;
  }

  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override {
    for (const uint64_t key : keys) *answers++ = MayContain(key) ? 1 : 0;
  }

  bool Remove(uint64_t key) override {
    const MutexLock lock(writer_);
    if (kCellBits == 1 || !MayContain(key)) return false;
    const uint64_t hash = Mix(key ^ seed());
    for (uint32_t i = 0; i < shape().hashes; ++i) {
      const Cell cell = Locate(hash, i);
      if (cell.value() != 0 && cell.value() != kFull) cell.Change(-1);
    }
    return true;
  }

 private:
  static constexpr uint64_t kFull = (1 << kCellBits) - 1;
  static constexpr uint64_t kCellsPerWord = 64 / kCellBits;

  struct Cell {
    uint64_t value() const { return word.load(std::memory_order_relaxed) >> shift & kFull; }
    void Change(uint64_t by) const {
      word.store(word.load(std::memory_order_relaxed) + (by << shift), std::memory_order_relaxed);
    }

    std::atomic_ref<uint64_t> word;
    uint64_t shift;
  };

  // Each position is mixed afresh: double hashing misses low rates in small filters.
  Cell Locate(uint64_t hash, uint32_t i) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const auto wide = static_cast<__uint128_t>(Mix(hash + i * kGoldenRatio));
    const auto position = static_cast<uint64_t>((wide * shape().bits) >> 64);
    return {std::atomic_ref(pages_.words()[position / kCellsPerWord]),
            position % kCellsPerWord * kCellBits};
  }

  size_t Insert(std::span<const uint64_t> keys, uint8_t* fresh) override {
    size_t added = 0;
    for (const uint64_t key : keys) {
      const uint64_t hash = Mix(key ^ seed());
      bool is_new = false;
      for (uint32_t i = 0; i < shape().hashes; ++i) {
        const Cell cell = Locate(hash, i);
        is_new |= cell.value() == 0;
        cell.Change(cell.value() == kFull ? 0 : 1);
      }
      added += is_new ? 1 : 0;
      if (fresh != nullptr) *fresh++ = is_new ? 1 : 0;
    }
    return added;
  }

  uint64_t Union(uint64_t word, uint64_t other) const override {
    if (kCellBits == 1) return word | other;
    uint64_t sums = 0;
    for (int shift = 0; shift < 64; shift += kCellBits) {
      sums |= std::min(kFull, (word >> shift & kFull) + (other >> shift & kFull)) << shift;
    }
    return sums;
  }

  uint64_t Used(uint64_t word) const override {
    if (kCellBits == 1) return word;
    return (word | word >> 1 | word >> 2 | word >> 3) & 0x1111111111111111;
  }
};

}  // namespace

Result<std::unique_ptr<Filter>> Filter::Create(const FilterShape& shape, uint64_t seed,
                                               CpuPath path) {
  KS_ASSIGN(Pages pages, Pages::Allocate(shape.bytes()));
  return Over(std::move(pages), shape, seed, path);
}

std::unique_ptr<Filter> Filter::Over(Pages pages, const FilterShape& shape, uint64_t seed,
                                     CpuPath path) {
  if (shape.kind == FilterKind::kBlocked) {
    return std::make_unique<BlockedFilter>(std::move(pages), shape, seed, path);
  }
  if (shape.kind == FilterKind::kCounting) {
    return std::make_unique<ScatteredFilter<4>>(std::move(pages), shape, seed);
  }
  return std::make_unique<ScatteredFilter<1>>(std::move(pages), shape, seed);
}

void Filter::Merge(const Filter& other) {
  // In pieces, so that the writers of neither filter wait for long.
  std::vector<uint64_t> theirs;
  for (size_t first = 0; first < words().size(); first += theirs.size()) {
    theirs.resize(std::min<size_t>(32'768, words().size() - first));
    other.CopyWords(first, theirs);
    const MutexLock lock(writer_);
    for (size_t i = 0; i < theirs.size(); ++i) {
      uint64_t& word = pages_.words()[first + i];
      std::atomic_ref(word).store(Union(word, theirs[i]), std::memory_order_relaxed);
    }
  }
}

double Filter::Fill() const {
  const MutexLock lock(writer_);
  uint64_t used = 0;
  for (const uint64_t word : words()) used += std::popcount(Used(word));
  return std::min(1.0, static_cast<double>(used) / static_cast<double>(shape_.bits));
}

uint64_t Filter::EstimateKeys() const {
  const auto cells = static_cast<double>(shape_.bits);
  const double fill = std::min(Fill(), 1 - 0.5 / cells);
  return static_cast<uint64_t>(std::llround(-cells / shape_.hashes * std::log1p(-fill)));
}

void Filter::CopyWords(size_t first, std::span<uint64_t> out) const {
  const MutexLock lock(writer_);
  std::ranges::copy(words().subspan(first, out.size()), out.begin());
}

}  // namespace keysieve

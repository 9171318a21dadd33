#include <atomic>

#include "filter/kinds.h"
#include "filter/mix.h"

namespace keysieve {
namespace {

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

std::unique_ptr<Filter> NewScatteredFilter(Pages pages, const FilterShape& shape, uint64_t seed) {
  if (shape.kind == FilterKind::kCounting) {
    return std::make_unique<ScatteredFilter<4>>(std::move(pages), shape, seed);
  }
  return std::make_unique<ScatteredFilter<1>>(std::move(pages), shape, seed);
}

}  // namespace keysieve

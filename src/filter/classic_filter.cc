#include <atomic>
#include <mutex>

#include "filter/kinds.h"
#include "filter/mix.h"

namespace keysieve {
namespace {

// The textbook filter: k bits anywhere among m.
class ClassicFilter final : public Filter {
 public:
  ClassicFilter(const FilterShape& shape, uint64_t seed, Pages pages)
      : Filter(shape, seed), pages_(std::move(pages)) {}

  size_t Add(std::span<const uint64_t> keys) override {
    const std::lock_guard lock(writer_);
    size_t added = 0;
    for (const uint64_t key : keys) {
      const uint64_t hash = Mix(key ^ seed());
      bool is_new = false;
      for (uint32_t i = 0; i < shape().hashes; ++i) {
        const auto [word, bit] = Locate(hash, i);
        const uint64_t before = word.load(std::memory_order_relaxed);
        word.store(before | bit, std::memory_order_relaxed);
        is_new |= (before & bit) == 0;
      }
      added += is_new ? 1 : 0;
    }
    return added;
  }

  bool MayContain(uint64_t key) const override {
    const uint64_t hash = Mix(key ^ seed());
    for (uint32_t i = 0; i < shape().hashes; ++i) {
      const auto [word, bit] = Locate(hash, i);
      if ((word.load(std::memory_order_relaxed) & bit) == 0) return false;
    }
    return true;
  }

  void MayContain(std::span<const uint64_t> keys, uint8_t* answers) const override {
    for (const uint64_t key : keys) *answers++ = MayContain(key) ? 1 : 0;
  }

  std::span<const uint64_t> words() const override { return {pages_.words(), shape().bytes() / 8}; }

 private:
  struct Position {
    std::atomic_ref<uint64_t> word;
    uint64_t bit;
  };

  // Each position is mixed afresh: double hashing misses low rates in small filters.
  Position Locate(uint64_t hash, uint32_t i) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const auto wide = static_cast<__uint128_t>(Mix(hash + i * kGoldenRatio));
    const auto position = static_cast<uint64_t>((wide * shape().bits) >> 64);
    return {std::atomic_ref(pages_.words()[position / 64]), uint64_t{1} << (position % 64)};
  }

  Pages pages_;
  std::mutex writer_;
};

}  // namespace

std::unique_ptr<Filter> NewClassicFilter(const FilterShape& shape, uint64_t seed, Pages pages) {
  return std::make_unique<ClassicFilter>(shape, seed, std::move(pages));
}

}  // namespace keysieve

#include "guard/absent_sample.h"

#include <algorithm>

#include "base/random.h"
#include "filter/mix.h"
#include "key/id_hash.h"

namespace keysieve {
namespace {

constexpr size_t kSlots = 256;
constexpr size_t kListed = 10;
constexpr uint64_t kOffersPerTake = 100;

uint64_t RandomBelow(uint64_t limit) {
  thread_local uint64_t state = RandomSeed();
  return static_cast<uint64_t>(static_cast<__uint128_t>(Mix(++state)) * limit >> 64);
}

std::string Shortened(std::string_view text) {
  size_t end = std::min<size_t>(text.size(), 100);
  while (end < text.size() && end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end));
}

}  // namespace

AbsentSample::Pick AbsentSample::NextPick() const {
  if (reservoir_ == 0) return {UINT64_MAX, 1};
  const uint64_t stride = stride_.load(std::memory_order_relaxed);
  return {RandomBelow(stride), stride};
}

void AbsentSample::Offer(const Key& key, uint64_t stride) {
  const uint64_t hash = IdHash()(key.id);
  const std::lock_guard lock(mutex_);
  weight_ += stride;
  if (++offers_ % (10 * kOffersPerTake) == 0) stride_ = 4 * stride;  // A flood has begun.

  if (kept_.size() < reservoir_) {
    kept_.push_back(key);
  } else if (const uint64_t place = RandomBelow(reservoir_ + offers_); place < reservoir_) {
    kept_[place] = key;
  }

  auto slot = std::ranges::find(slots_, hash, &Slot::hash);
  if (slot == slots_.end()) {
    slot = slots_.size() < kSlots ? slots_.emplace(slots_.end())
                                  : std::ranges::min_element(slots_, {}, &Slot::count);
    // A key that was sampled once may have been asked for only once.
    *slot = {hash, slot->count, slot->count + stride - 1, Shortened(key.spelling)};
  }
  slot->count += stride;
}

void AbsentSample::OfferUrgent(const Key& key) {
  const std::lock_guard lock(mutex_);
  if (urgent_.size() < reservoir_) urgent_.push_back(key);
}

std::vector<Key> AbsentSample::Take(size_t most) {
  const std::lock_guard lock(mutex_);
  stride_ = std::max<uint64_t>(1, std::exchange(weight_, 0) / kOffersPerTake);
  offers_ = 0;
  std::vector<Key> taken;
  for (; !urgent_.empty() && taken.size() < most; urgent_.pop_back())
    taken.push_back(std::move(urgent_.back()));
  while (!kept_.empty() && taken.size() < most) {
    std::swap(kept_[RandomBelow(kept_.size())], kept_.back());
    taken.push_back(std::move(kept_.back()));
    kept_.pop_back();
  }
  return taken;
}

void AbsentSample::Age() {
  const std::lock_guard lock(mutex_);
  for (Slot& slot : slots_) {
    slot.count /= 2;
    slot.inherited /= 2;
  }
}

std::vector<AbsentSample::Count> AbsentSample::MostRequested() const {
  std::vector<Count> counts;
  std::unique_lock lock(mutex_);
  for (const Slot& slot : slots_) {
    if (slot.count > slot.inherited + 1) counts.push_back({slot.key, slot.count - slot.inherited});
  }
  lock.unlock();
  std::ranges::sort(counts, std::greater(), &Count::requests);
  counts.resize(std::min(counts.size(), kListed));
  return counts;
}

}  // namespace keysieve

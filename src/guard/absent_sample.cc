#include "guard/absent_sample.h"

#include <algorithm>
#include <map>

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
  size_t end = std::min<size_t>(text.size(), 1000);
  while (end < text.size() && end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end)) + (end < text.size() ? "…" : "");
}

}  // namespace

AbsentSample::Pick AbsentSample::NextPick() const {
  if (reservoir_ == 0) return {UINT64_MAX, 1};
  const uint64_t stride = stride_.load(std::memory_order_relaxed);
  return {RandomBelow(stride), stride};
}

void AbsentSample::Offer(const Key& key, uint64_t stride, bool listed) {
  const uint64_t hash = IdHash()(key.id);
  Part& part = parts_.local();
  const MutexLock lock(part.mutex);
  part.weight += stride;
  if (++part.offers % (10 * kOffersPerTake) == 0) stride_ = 4 * stride;  // A flood has begun.

  std::vector<Key>& kept = part.kept;
  const uint64_t place =
      kept.size() < reservoir_ ? kept.size() : RandomBelow(reservoir_ + part.offers);
  // A hot key takes one place, or it would crowd the others out of the audit.
  if (place < reservoir_ && std::ranges::find(kept, key.id, &Key::id) == kept.end()) {
    (place < kept.size() ? kept[place] : kept.emplace_back()) = key;
  }
  if (!listed) return;

  std::vector<Slot>& slots = part.slots;
  auto slot = std::ranges::find(slots, hash, &Slot::hash);
  if (slot == slots.end()) {
    slot = slots.size() < kSlots ? slots.emplace(slots.end())
                                 : std::ranges::min_element(slots, {}, &Slot::count);
    // A key that was sampled once may have been asked for only once.
    *slot = {hash, slot->count, slot->count + stride - 1, Shortened(key.spelling)};
  }
  slot->count += stride;
}

void AbsentSample::OfferUrgent(const Key& key) {
  Part& part = parts_.local();
  const MutexLock lock(part.mutex);
  if (part.urgent.size() < reservoir_) part.urgent.push_back(key);
}

std::vector<Key> AbsentSample::Take(size_t most) {
  std::vector<Key> taken;
  const auto take_from = [&](std::vector<Key>& keys) {
    for (; !keys.empty() && taken.size() < most; keys.pop_back()) {
      std::swap(keys[RandomBelow(keys.size())], keys.back());
      taken.push_back(std::move(keys.back()));
    }
  };
  uint64_t weight = 0;
  auto& parts = parts_.all();
  for (Part& part : parts) {
    const MutexLock lock(part.mutex);
    weight += std::exchange(part.weight, 0);
    part.offers = 0;
    take_from(part.urgent);
  }
  stride_ = std::max<uint64_t>(1, weight / kOffersPerTake);
  for (size_t first = RandomBelow(parts.size()), i = 0; i < parts.size(); ++i) {
    Part& part = parts[(first + i) % parts.size()];
    const MutexLock lock(part.mutex);
    take_from(part.kept);
  }
  return taken;
}

void AbsentSample::Age() {
  for (Part& part : parts_.all()) {
    const MutexLock lock(part.mutex);
    for (Slot& slot : part.slots) {
      slot.count /= 2;
      slot.inherited /= 2;
    }
  }
}

std::vector<AbsentSample::Count> AbsentSample::MostRequested() const {
  std::map<uint64_t, Count> by_hash;
  for (Part& part : parts_.all()) {
    const MutexLock lock(part.mutex);
    for (const Slot& slot : part.slots) {
      by_hash.try_emplace(slot.hash, Count{slot.key}).first->second.requests +=
          slot.count - slot.inherited;
    }
  }
  std::vector<Count> counts;
  for (auto& [hash, count] : by_hash) {
    if (count.requests > 1) counts.push_back(std::move(count));
  }
  std::ranges::sort(counts, std::greater(), &Count::requests);
  counts.resize(std::min(counts.size(), kListed));
  return counts;
}

}  // namespace keysieve

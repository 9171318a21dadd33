#include "guard/repeats.h"

#include "base/random.h"

namespace keysieve {
namespace {

constexpr size_t kMostOffered = 1024;  // On each core.

// A slot's lowest two bits. The others tell its key from most others.
enum State : uint8_t { kUnseen, kSeen, kOffered, kExists };
constexpr uint16_t kStateBits = 3;

Pages NewSlots(size_t count) {
  auto pages = Pages::Allocate(count * sizeof(uint16_t));
  if (!pages.ok()) throw std::bad_alloc();
  return std::move(*pages);
}

}  // namespace

// A key's view of its slot.
struct Repeats::Slot {
  State state() const {
    const uint16_t value = cell.load(std::memory_order_relaxed);
    return (value & ~kStateBits) == tag ? static_cast<State>(value & kStateBits) : kUnseen;
  }
  void Set(State state) const { cell.store(tag | state, std::memory_order_relaxed); }
  bool Change(State from, State to) const {
    uint16_t expected = tag | from;
    return cell.compare_exchange_strong(expected, tag | to);
  }

  std::atomic_ref<uint16_t> cell;
  uint16_t tag;
};

Repeats::Repeats() : slots_(NewSlots(kSlots)), seed_(RandomSeed()) {}

Repeats::Slot Repeats::SlotAt(uint64_t mark) const {
  return {std::atomic_ref(cells()[mark % kSlots]),
          static_cast<uint16_t>(mark >> 48 & ~uint64_t{kStateBits})};
}

// A key has two slots, side by side. This is the one that it is in, if any.
Repeats::Slot Repeats::SlotOf(uint64_t mark) const {
  return SlotAt(SlotAt(mark).state() == kUnseen ? mark ^ 1 : mark);
}

bool Repeats::Note(uint64_t mark) {
  const Slot slot = SlotOf(mark);
  const State state = slot.state();
  // By chance, or keys that are asked for in turn would put each other out for ever.
  thread_local uint64_t tosses = 0;
  if (state == kUnseen) {
    const bool offers = at_first_sight_.load(std::memory_order_relaxed) &&
                        !crowded_.load(std::memory_order_relaxed);
    SlotAt(mark ^ (Mix(++tosses) & 1)).Set(offers ? kOffered : kSeen);
    return offers;
  }
  return state == kSeen && !crowded_.load(std::memory_order_relaxed) &&
         slot.Change(kSeen, kOffered);
}

void Repeats::Offer(Key key) {
  Offered& offered = offered_.local();
  const MutexLock lock(offered.mutex);
  offered.keys.push_back(std::move(key));
  if (offered.keys.size() >= kMostOffered) crowded_ = true;
}

// The earliest offers are taken, since the keys that are asked for most come first.
std::vector<Key> Repeats::Take(size_t most) {
  const bool outdated = outdated_.exchange(false);
  for (size_t i = 0; outdated && i < kSlots; ++i) {
    const std::atomic_ref cell(cells()[i]);
    const uint16_t value = cell.load(std::memory_order_relaxed);
    if ((value & kStateBits) >= kOffered)
      cell = static_cast<uint16_t>((value & ~kStateBits) | kSeen);
  }
  std::vector<std::vector<Key>> lists;
  for (Offered& offered : offered_.all()) {
    const MutexLock lock(offered.mutex);
    if (!offered.keys.empty()) lists.push_back(std::exchange(offered.keys, {}));
  }
  crowded_ = false;
  std::vector<Key> taken;
  for (size_t place = 0; !lists.empty(); ++place) {
    for (std::vector<Key>& keys : lists) {
      if (taken.size() < most) {
        taken.push_back(std::move(keys[place]));
      } else {
        Settle(keys[place].id, /*exists=*/false);
      }
    }
    std::erase_if(lists, [place](const auto& keys) { return keys.size() == place + 1; });
  }
  return taken;
}

void Repeats::Settle(std::string_view id, bool exists) {
  const Slot slot = SlotOf(Mark(id));
  // A delete that was reported meanwhile has taken the key out of kOffered.
  if (exists) {
    slot.Change(kOffered, kExists);
  } else if (slot.state() != kUnseen) {
    slot.Set(kSeen);
  }
}

void Repeats::OnChanges(std::span<const Change> changes) {
  for (const Change& change : changes) {
    if (change.kind == Change::Kind::kDelete) Settle(change.key.id, /*exists=*/false);
  }
}

}  // namespace keysieve

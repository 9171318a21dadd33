#pragma once

#include <atomic>
#include <boost/endian/conversion.hpp>
#include <vector>

#include "base/hash.h"
#include "base/mutex.h"
#include "base/per_core.h"
#include "filter/mix.h"
#include "filter/pages.h"
#include "key/change.h"

namespace keysieve {

// Notices the keys that a guard's checks pass again and again, for its Learner to look up. It
// remembers those that turned out to exist, until the feed reports their delete. Keys share slots,
// so it forgets, and that costs only time or another read. Thread-safe.
class Repeats final : public ChangeSink {
 public:
  Repeats();

  // What Note() takes. It starts to fetch the key's slot, so make the marks of many keys first.
  uint64_t Mark(std::string_view id) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(id.data());
    const uint64_t mark =
        id.size() == 8 ? Mix(boost::endian::load_little_u64(bytes) ^ seed_) : Hash(id, seed_);
    __builtin_prefetch(cells() + mark % kSlots);
    return mark;
  }
  // A check has passed the key. If this returns true, the caller must Offer() it.
  bool Note(uint64_t mark);
  void Offer(Key key);
  // While this is on, a key need not repeat.
  void OfferAtFirstSight(bool on) { at_first_sight_ = on; }

  // Removes and returns up to `most` offered keys. The caller must Settle() each.
  std::vector<Key> Take(size_t most);
  void Settle(std::string_view id, bool exists);

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override { outdated_ = true; }
  void OnGap(const std::string& /*reason*/) override { outdated_ = true; }

 private:
  static constexpr size_t kSlots = 1 << 16;

  struct Slot;
  struct Offered {
    Mutex mutex;
    std::vector<Key> keys GUARDED_BY(mutex);
  };

  uint16_t* cells() const { return reinterpret_cast<uint16_t*>(slots_.words()); }
  Slot SlotAt(uint64_t mark) const;
  Slot SlotOf(uint64_t mark) const;

  const Pages slots_;    // Which take no memory until they are used.
  const uint64_t seed_;  // Secret, because those who send keys are hostile.
  PerCore<Offered> offered_;
  std::atomic<bool> crowded_{false};  // No more offers until the next Take().
  std::atomic<bool> at_first_sight_{false};
  std::atomic<bool> outdated_{false};  // Any key may have been deleted.
};

}  // namespace keysieve

#pragma once

#include <atomic>
#include <vector>

#include "base/mutex.h"
#include "base/per_core.h"
#include "filter/pages.h"
#include "key/change.h"

namespace keysieve {

// Notices the keys that a guard's checks pass again and again, for its Learner to look up. It
// remembers those that turned out to exist, until the feed reports their delete. Keys share slots,
// so it forgets, and that costs only time or another read. Thread-safe.
class Repeats final : public ChangeSink {
 public:
  Repeats();

  // A check has passed the key. If this returns true, the caller must Offer() it.
  bool Note(std::string_view id);
  void Offer(Key key);

  // Removes and returns up to `most` offered keys. The caller must Settle() each.
  std::vector<Key> Take(size_t most);
  void Settle(std::string_view id, bool exists);

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override { outdated_ = true; }
  void OnGap(const std::string& /*reason*/) override { outdated_ = true; }

 private:
  struct Slot;
  struct Offered {
    Mutex mutex;
    std::vector<Key> keys GUARDED_BY(mutex);
  };

  Slot SlotOf(std::string_view id) const;

  const Pages slots_;  // Which take no memory until they are used.
  PerCore<Offered> offered_;
  std::atomic<bool> crowded_{false};   // No more offers until the next Take().
  std::atomic<bool> outdated_{false};  // Any key may have been deleted.
};

}  // namespace keysieve

#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/per_core.h"
#include "key/key.h"

namespace keysieve {

// A sample of a guard's absent keys, for the audit and for the list of the most requested. It takes
// every key while there are few, and about a thousand a second of a flood. Thread-safe.
class AbsentSample {
 public:
  struct Count {
    std::string key;  // Past 1,000 bytes it is cut, and ends in an ellipsis.
    uint64_t requests = 0;
  };

  // With a `reservoir` of 0 it takes nothing.
  explicit AbsentSample(size_t reservoir) : reservoir_(reservoir) {}

  // Of a lookup's absent keys, the caller offers number `first` and every `stride`-th after it.
  struct Pick {
    uint64_t first;
    uint64_t stride;
  };
  Pick NextPick() const;
  // A key that is not `listed` is for the audit alone.
  void Offer(const Key& key, uint64_t stride, bool listed = true);
  // A key that is likely a miss. It is taken before the others.
  void OfferUrgent(const Key& key);

  // Removes and returns up to `most` keys. Call it about ten times a second: it also sets the
  // stride.
  std::vector<Key> Take(size_t most);
  // Halves the counts, so that the list stays recent.
  void Age();
  std::vector<Count> MostRequested() const;

 private:
  // Space-Saving (Metwally and others, 2005): a new key takes the lowest slot, and inherits its
  // count.
  struct Slot {
    uint64_t hash = 0;
    uint64_t count = 0;
    uint64_t inherited = 0;
    std::string key;
  };

  struct Part {
    Mutex mutex;
    std::vector<Slot> slots GUARDED_BY(mutex);
    std::vector<Key> kept GUARDED_BY(mutex);
    std::vector<Key> urgent GUARDED_BY(mutex);
    uint64_t offers GUARDED_BY(mutex) = 0;  // Since Take().
    uint64_t weight GUARDED_BY(mutex) = 0;
  };

  const size_t reservoir_;
  std::atomic<uint64_t> stride_{1};
  PerCore<Part> parts_;
};

}  // namespace keysieve

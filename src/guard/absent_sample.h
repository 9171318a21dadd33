#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "key/key.h"

namespace keysieve {

// A sample of a guard's absent keys, for the audit and for the list of the most requested. It takes
// every key while there are few, and about a thousand a second of a flood. Thread-safe.
class AbsentSample {
 public:
  struct Count {
    std::string key;  // Cut to 100 bytes.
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
  void Offer(const Key& key, uint64_t stride);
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

  const size_t reservoir_;
  std::atomic<uint64_t> stride_{1};

  mutable std::mutex mutex_;  // Guards all below.
  std::vector<Slot> slots_;
  std::vector<Key> kept_;
  std::vector<Key> urgent_;
  uint64_t offers_ = 0;  // Since Take().
  uint64_t weight_ = 0;
};

}  // namespace keysieve

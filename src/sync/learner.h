#pragma once

#include "guard/guard.h"

namespace keysieve {

// Looks up the keys that a guard's checks keep passing. For one that has no row, a deleted id or a
// false positive, the read leaves a null in the cache, and checks then reject it as lookups do. An
// insert drops that null like any other. After many deletes it also probes keys that have passed
// only once, and what it learns tells DeadKeys when to rebuild. A scheduler calls Step().
class Learner {
 public:
  explicit Learner(std::shared_ptr<Guard> guard) : guard_(std::move(guard)) {}

  // Never waits. Call it every 100 ms.
  void Step();

 private:
  void Choose(TimePoint now);
  void Read(std::vector<Key> keys);

  const std::shared_ptr<Guard> guard_;
  TimePoint next_round_;
  std::vector<Key> keys_;  // Of that round.
  size_t asked_ = 0;       // In the last round.
  bool paid_ = false;
  bool probing_ = false;
  TimePoint next_probe_;
  uint64_t learned_before_ = 0;
};

}  // namespace keysieve

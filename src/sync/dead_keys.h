#pragma once

#include "guard/guard.h"

namespace keysieve {

// Tells a Rebuilder when the keys of deleted rows, which a filter keeps, have cost the database
// what a scan would. So a mass delete is followed by a scan only if its ids are asked for.
class DeadKeys {
 public:
  explicit DeadKeys(Guard& guard) : guard_(guard) {}

  // Call it often, and not from two threads at once.
  bool HaveCostAScan();

 private:
  // Since the guard's start.
  struct Counts {
    uint64_t learned;
    uint64_t read_absent;
    uint64_t false_positives;
    uint64_t denied;
  };

  Counts Count() const;
  double Misses(const Generation& generation) const;
  bool DeletesGoOn(uint64_t deletes);

  Guard& guard_;
  std::optional<uint64_t> generation_;  // Which the rest is about.
  Counts before_{};
  uint64_t deletes_ = 0;
  TimePoint deletes_grew_at_;
};

}  // namespace keysieve

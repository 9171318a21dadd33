#pragma once

#include "base/back_off.h"

namespace keysieve {

// Keeps a lasting fault from keeping a database busy with repairs. The wait doubles while faults
// keep coming, and keeps the repairs to a fifth of the time.
class RepairPace {
 public:
  explicit RepairPace(Duration least) : back_off_(least, std::chrono::seconds(5)) {}

  bool Allows(TimePoint now) const { return now >= not_before_; }
  void OnRepair(TimePoint start, TimePoint end) {
    const bool was_quiet = start > not_before_ + 2 * back_off_.last();
    if (was_quiet) back_off_.Reset();
    not_before_ = end + std::max(back_off_.Next(), was_quiet ? Duration() : 4 * (end - start));
  }

 private:
  BackOff back_off_;
  TimePoint not_before_ = TimePoint::min();
};

}  // namespace keysieve

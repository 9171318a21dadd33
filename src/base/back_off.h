#pragma once

#include <algorithm>

#include "base/clock.h"

namespace keysieve {

// The wait before the next try of something that keeps failing. It doubles from `least` to `most`.
class BackOff {
 public:
  BackOff(Duration least, Duration most) : least_(least), most_(most) {}

  Duration Next() { return last_ = std::clamp(2 * last_, least_, most_); }
  void Reset() { last_ = Duration::zero(); }
  Duration last() const { return last_; }

 private:
  const Duration least_;
  const Duration most_;
  Duration last_{0};
};

}  // namespace keysieve

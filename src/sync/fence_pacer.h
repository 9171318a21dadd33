#pragma once

#include <array>
#include <complex>

#include "base/clock.h"

namespace keysieve {

// Chooses the time between a database's fences, for its FeedFence. A long one lets many lookups
// share a fence, and costs a stream of requests only latency. But callers that block, such as PHP
// workers, would do less work, and need a short one.
//
// It tells the two apart by when waiters arrive. A stream takes no notice of the fences. Callers
// that block are released together, so they come back at the same point of each wait.
class FencePacer {
 public:
  FencePacer(Duration least, Duration most);

  Duration interval() const { return interval_ == floor_ ? least_ : interval_; }

  void OnArrival(TimePoint now);
  // A fence has ended, and its waiters are about to go on.
  void OnRelease(TimePoint now);

 private:
  // The waits since the interval was set. Each arrival is an arrow of length 1, which points to its
  // place on a clock face that goes round once in an interval.
  struct Sample {
    std::complex<double> sum;
    double squares = 0;  // Of each wait's own sum.
    double arrivals = 0;
    int waits = 0;
  };

  void Set(Duration interval);

  const Duration least_;
  const Duration floor_;  // As `least_`, but long enough to see anything in.
  const Duration most_;
  Duration interval_ = floor_;
  TimePoint released_at_;
  TimePoint careful_until_;
  std::array<uint32_t, 16> arrivals_{};  // In each part of this wait.
  bool any_arrived_ = false;
  Sample sample_;
};

}  // namespace keysieve

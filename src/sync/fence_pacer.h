#pragma once

#include <array>
#include <complex>
#include <optional>

#include "base/back_off.h"

namespace keysieve {

// Chooses the time between a database's fences, for its FeedFence. A long one lets many lookups
// share a fence, and costs a stream of requests only latency. But callers that block, such as PHP
// workers, would do less work, and need a short one.
//
// It tells the two apart by when waiters arrive. A stream takes no notice of the fences. Callers
// that block are released together, so they come back at the same point of each wait. A heavy
// stream looks a little like that, since its requests queue up while the replies are written. But
// unlike those callers, it comes no faster when the interval is cut. A load tool's timers can keep
// time with the replies too. But its stream comes no slower when one wait is stretched.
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
    int prompt_waits = 0;  // The last ones in a row with most arrivals in their first eighth.
    TimePoint began;
    double all_arrivals = 0;  // With those that came later than the interval.
    int quiet_waits = 0;      // In which all did.
    Duration quiet{0};        // From the start of each of those to its first arrival.
  };
  // As things stood before the interval was cut on weak evidence, or stretched.
  struct Trial {
    Duration interval;
    double rate;
  };

  void AddWait();
  void Judge(TimePoint now);
  void EndTrial(double rate, TimePoint now);
  bool TakeTurnToStretch(TimePoint now);
  void EndStretch(double rate, TimePoint now);
  void Set(Duration interval, TimePoint now);

  const Duration least_;
  const Duration floor_;  // As `least_`, but long enough to see anything in.
  const Duration most_;
  Duration interval_ = floor_;
  TimePoint released_at_;
  TimePoint careful_until_ = TimePoint::min();
  std::array<uint32_t, 16> arrivals_{};  // In each part of this wait.
  bool any_arrived_ = false;
  Sample sample_;
  std::optional<Trial> trial_;
  std::optional<Trial> stretch_;
  // Each stretch costs callers that block one wait, so they get rare.
  BackOff between_stretches_{25 * most_, 400 * most_};
  TimePoint stretch_at_ = TimePoint::min();
  // Arrivals a second that a trial has shown to be a stream, and until when that is believed.
  double stream_rate_ = 0;
  TimePoint stream_until_;
};

}  // namespace keysieve

#include "sync/fence_pacer.h"

#include <algorithm>
#include <numbers>
#include <utility>

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// The chance that a stream scores this is about e^-9. A wait adds at most 1, so bursts do not.
constexpr double kScoreOfBlocking = 9;
// Writing the replies holds up the requests that come meanwhile, which makes a stream lean a
// little.
constexpr double kLeastLean = 0.2;
constexpr int kWaitsToLengthen = 16;
constexpr int kWaitsAtTheLongest = 50;
constexpr int kWaitsWhenCareful = 200;

}  // namespace

FencePacer::FencePacer(Duration least, Duration most)
    : least_(least),
      floor_(std::max<Duration>(least, std::min<Duration>(most, 1ms))),
      most_(std::max(least, most)) {}

void FencePacer::OnArrival(TimePoint now) {
  any_arrived_ = true;
  // One that comes later than the interval is not held up by it.
  if (now < released_at_ || now - released_at_ >= interval_) return;
  ++arrivals_[(now - released_at_) * arrivals_.size() / interval_];
}

// Rayleigh's test of whether the arrows lean one way.
void FencePacer::OnRelease(TimePoint now) {
  released_at_ = now;
  if (!std::exchange(any_arrived_, false)) return;
  std::complex<double> sum;
  for (size_t part = 0; part < arrivals_.size(); ++part) {
    const double count = std::exchange(arrivals_[part], 0);
    if (count == 0) continue;
    const double turn = (static_cast<double>(part) + 0.5) / static_cast<double>(arrivals_.size());
    sum += std::polar(count, 2 * std::numbers::pi * turn);
    sample_.arrivals += count;
  }
  sample_.sum += sum;
  sample_.squares += std::norm(sum);
  ++sample_.waits;

  // At the longest interval, a short sample lets callers that begin to block show soon.
  const int patience = now < careful_until_ ? kWaitsWhenCareful
                       : interval_ == most_ ? kWaitsAtTheLongest
                                            : kWaitsToLengthen;
  const double lean = std::abs(sample_.sum) / std::max(sample_.arrivals, 1.0);
  if (lean > kLeastLean && std::norm(sample_.sum) > kScoreOfBlocking * sample_.squares) {
    careful_until_ = now + 5s;
    const double angle = std::arg(sample_.sum);
    const bool straight_back = lean > 0.8 && angle > 0 && angle < std::numbers::pi / 4;
    Set(interval_ / (straight_back ? 8 : 2));
  } else if (sample_.waits >= patience) {
    Set(interval_ * 3 / 2);
  }
}

void FencePacer::Set(Duration interval) {
  interval_ = std::clamp(interval, floor_, most_);
  sample_ = {};
}

}  // namespace keysieve

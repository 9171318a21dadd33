#include "sync/fence_pacer.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <utility>

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// The chance that a stream scores this is about e^-9. A wait adds at most 1, so bursts do not.
constexpr double kScoreOfBlocking = 9;
// A stream of bursts has a chance of 8^-6 of being prompt so often.
constexpr int kPromptWaits = 6;
constexpr double kLeastLean = 0.2;
// A stream of this many a second can lean this far, towards where the replies end. Then a trial
// decides.
constexpr double kHeavyRate = 4000;
constexpr double kLeanOfAStream = 0.6;
constexpr double kLeastGain = 1.1;
constexpr double kLeastRateWhenStretched = 0.75;
constexpr double kArrivalsOfATrial = 500;
constexpr int kWaitsToLengthen = 16;
constexpr int kWaitsAtTheLongest = 50;
constexpr int kWaitsWhenCareful = 400;

}  // namespace

FencePacer::FencePacer(Duration least, Duration most)
    : least_(least),
      floor_(std::max<Duration>(least, std::min<Duration>(most, 1ms))),
      most_(std::max(least, most)) {}

void FencePacer::OnArrival(TimePoint now) {
  if (!std::exchange(any_arrived_, true) && now - released_at_ > interval_) {
    ++sample_.quiet_waits;
    sample_.quiet += std::min(now - released_at_, most_);
  }
  ++sample_.all_arrivals;
  // One that comes later than the interval is not held up by it.
  if (now < released_at_ || now - released_at_ >= interval_) return;
  ++arrivals_[(now - released_at_) * arrivals_.size() / interval_];
}

void FencePacer::OnRelease(TimePoint now) {
  released_at_ = now;
  if (!std::exchange(any_arrived_, false)) return;
  AddWait();
  Judge(now);
}

void FencePacer::AddWait() {
  const uint32_t all = std::accumulate(arrivals_.begin(), arrivals_.end(), 0U);
  const bool prompt = 4 * (arrivals_[0] + arrivals_[1]) > 3 * all;
  sample_.prompt_waits = prompt ? sample_.prompt_waits + 1 : 0;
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
}

void FencePacer::Judge(TimePoint now) {
  // Rayleigh's test of whether the arrows lean one way.
  const double lean = std::abs(sample_.sum) / std::max(sample_.arrivals, 1.0);
  const bool leans =
      lean > kLeastLean && std::norm(sample_.sum) > kScoreOfBlocking * sample_.squares;
  const double rate = sample_.all_arrivals / Seconds(std::max<Duration>(now - sample_.began, 1us));
  const double turn = 0.5 + std::arg(-sample_.sum) / (2 * std::numbers::pi);
  const bool may_be_stream =
      rate > kHeavyRate && lean < kLeanOfAStream && turn > 0.2 && turn < 0.66;
  const bool known_stream = now < stream_until_ && rate * kLeastGain > stream_rate_;
  // At the longest interval, a short sample lets callers that begin to block show soon.
  const int patience = now < careful_until_ ? kWaitsWhenCareful
                       : interval_ == most_ ? kWaitsAtTheLongest
                                            : kWaitsToLengthen;
  // Most arrivals have a fence of their own, and would at the next few intervals too.
  const bool is_thin = now > careful_until_ + 1min && sample_.waits >= kWaitsToLengthen / 2 &&
                       2 * sample_.quiet_waits > sample_.waits;

  const bool straight_back = sample_.prompt_waits >= kPromptWaits;
  if (stretch_) {
    EndStretch(rate, now);
  } else if (straight_back || (leans && !may_be_stream)) {
    trial_.reset();
    stream_until_ = now;
    careful_until_ = now + 5s;
    if (!straight_back && interval_ == floor_ && TakeTurnToStretch(now)) stretch_ = {floor_, rate};
    Set(stretch_ ? most_ : interval_ / (straight_back ? 8 : 2), now);
  } else if (trial_) {
    const bool enough =
        sample_.waits >= kWaitsToLengthen && sample_.all_arrivals >= kArrivalsOfATrial;
    if (enough || sample_.waits >= kWaitsWhenCareful) EndTrial(rate, now);
  } else if (leans && !known_stream && interval_ > floor_) {
    trial_ = {interval_, rate};
    Set(interval_ / 2, now);
  } else if (is_thin) {
    Set(3 * sample_.quiet / sample_.quiet_waits, now);
  } else if (sample_.waits >= patience) {
    Set(interval_ * 3 / 2, now);
  }
}

void FencePacer::EndTrial(double rate, TimePoint now) {
  const Trial before = *std::exchange(trial_, std::nullopt);
  const bool cut_too_little = before.interval < interval_ * 3 / 2;
  if (cut_too_little || rate > kLeastGain * before.rate) {
    stream_until_ = now;
    careful_until_ = now + 5s;
    return;
  }
  stream_rate_ = std::min(rate, before.rate);
  stream_until_ = now + 10s;
  careful_until_ = now;
  Set(before.interval, now);
}

bool FencePacer::TakeTurnToStretch(TimePoint now) {
  if (now < stretch_at_) return false;
  const bool begins_anew = now > stretch_at_ + 10s;
  if (begins_anew) between_stretches_.Reset();
  stretch_at_ = now + between_stretches_.Next();
  return !begins_anew;
}

void FencePacer::EndStretch(double rate, TimePoint now) {
  const Trial before = *std::exchange(stretch_, std::nullopt);
  if (rate < kLeastRateWhenStretched * before.rate) return Set(before.interval, now);
  careful_until_ = now;
}

void FencePacer::Set(Duration interval, TimePoint now) {
  interval_ = std::clamp(interval, floor_, most_);
  sample_ = {.began = now};
}

}  // namespace keysieve

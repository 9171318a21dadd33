// What a lookup adds to its guard's counts and sample.

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <numeric>

#include "guard/lookup.h"

namespace keysieve {
namespace {

// Of bytes that are 0 or 1.
size_t CountZeros(std::span<const uint8_t> bytes) {
  size_t zeros = bytes.size();
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    zeros -= boost::endian::load_little_u64(bytes.data()) * 0x0101010101010101 >> 56;
  }
  return zeros - std::accumulate(bytes.begin(), bytes.end(), size_t{0});
}

}  // namespace

// Returns how many keys may_exist_ has as absent, and offers some of them to the guard's sample.
size_t Lookup::SampleAbsent() {
  const size_t absent = CountZeros(may_exist_);
  if (absent == 0) return 0;
  AbsentSample& sample = guard_->absent_sample();
  auto [next, stride] = sample.NextPick();
  for (size_t i = 0, passed = 0; next < absent; ++i) {
    if (may_exist_[i] != 0 || passed++ != next) continue;
    next += stride;
    if (!integers_.empty()) {
      sample.Offer(KeyCodec::FromUnsigned(integers_[i]), stride);
    } else if (keys_[i].exact) {
      sample.Offer(keys_[i], stride);
    }
  }
  return absent;
}

void Lookup::Finish(bool filtered) {
  for (size_t i = 0; shadow_ && i < keys_.size(); ++i) {
    if (may_exist_[i] == 0 && answers_[i].outcome == Outcome::kFound)
      guard_->absent_sample().OfferUrgent(keys_[i]);
  }
  std::ranges::transform(answers_, may_exist_.begin(),
                         [](const Answer& answer) { return answer.outcome != Outcome::kAbsent; });
  std::array<uint32_t, kOutcomeNames.size()> by_filter{};  // The common case, added up first.
  for (const Answer& answer : answers_) {
    if (answer.step == Step::kFilter) {
      ++by_filter[static_cast<size_t>(answer.outcome)];
    } else {
      guard_->answers(answer.step, answer.outcome).Add();
    }
  }
  const size_t absent = shadow_ ? 0 : SampleAbsent();
  if (filtered && kind_ != Kind::kCheck && absent > 0) {
    const size_t stopped = by_filter[static_cast<size_t>(Outcome::kAbsent)];
    if (stopped > 0) guard_->counts().true_negatives.Add(stopped);
    if (absent > stopped) guard_->counts().false_positives.Add(absent - stopped);
  }
  for (size_t i = 0; i < by_filter.size(); ++i) {
    if (by_filter[i] > 0) guard_->answers(Step::kFilter, static_cast<Outcome>(i)).Add(by_filter[i]);
  }
}

}  // namespace keysieve

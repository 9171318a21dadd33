#include "guard/tally.h"

#include <boost/endian/conversion.hpp>
#include <numeric>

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

// Returns how many of the flags are 0, and offers some of their keys to the sample.
size_t Tally::SampleZeros(std::span<const uint8_t> flags, const KeyAt& key_at, bool listed) {
  const size_t zeros = CountZeros(flags);
  if (zeros == 0) return 0;
  auto [next, stride] = absent_sample.NextPick();
  for (size_t i = 0, passed = 0; next < zeros; ++i) {
    if (flags[i] != 0 || passed++ != next) continue;
    next += stride;
    if (const Key key = key_at(i); key.exact) absent_sample.Offer(key, stride, listed);
  }
  return zeros;
}

// In a flood of errors, it takes the lock only now and then.
void Tally::NoteFailure(std::string_view reason) {
  const WallTime now = SystemClock().WallNow();
  if (std::chrono::abs(now - failed_at_.load()) < std::chrono::milliseconds(100)) return;
  const MutexLock lock(mutex_);
  failed_at_ = now;
  failure_ = reason;
}

std::optional<Tally::Failure> Tally::last_failure() const {
  const MutexLock lock(mutex_);
  if (failure_.empty()) return std::nullopt;
  return Failure{failure_, failed_at_};
}

size_t Tally::SampleCheck(const Evidence& evidence, Verdict verdict,
                          std::span<const uint8_t> in_filter, const KeyAt& key_at, bool listed) {
  const bool sampled = verdict == Verdict::kAbsent || (evidence.shadow && evidence.trusted());
  return sampled ? SampleZeros(in_filter, key_at, listed) : CountZeros(in_filter);
}

void Tally::SampleLookup(const Evidence& evidence, bool filtered, std::span<const Key> keys,
                         std::span<const Answer> answered, std::span<uint8_t> in_filter) {
  const KeyAt key_at = [keys](size_t i) { return keys[i]; };
  if (evidence.shadow && evidence.trusted()) would_reject.Add(SampleZeros(in_filter, key_at));
  size_t stopped = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const bool absent = answered[i].outcome == Outcome::kAbsent;
    if (evidence.shadow && in_filter[i] == 0 && answered[i].outcome == Outcome::kFound) {
      absent_sample.OfferUrgent(keys[i]);
    }
    stopped += absent && answered[i].step == Step::kFilter ? 1 : 0;
    in_filter[i] = absent ? 0 : 1;
  }
  if (evidence.shadow) return;
  const size_t absent = SampleZeros(in_filter, key_at);
  if (!filtered) return;
  true_negatives.Add(stopped);
  false_positives.Add(absent - stopped);
}

void Tally::CountCheck(const Evidence& evidence, Verdict verdict, size_t keys, size_t lacking) {
  const size_t absent = verdict == Verdict::kAbsent ? lacking : 0;
  answers(Step::kFilter, Outcome::kAbsent).Add(absent);
  answers(Step::kFilter, Outcome::kMaybe).Add(keys - absent);
  direct.keys.Add(keys);
  (absent > 0 ? direct.stopped : direct.leaked).Add(lacking);
  if (evidence.shadow && evidence.trusted()) would_reject.Add(lacking);
}

void Tally::CountKey(bool lacking, bool denied) {
  denied ? CountAbsent(Step::kFilter) : CountPassed(lacking);
  direct.keys.Add();
  if (lacking) (denied ? direct.stopped : direct.leaked).Add();
}

void Tally::CountLookup(std::span<const Answer> answered) {
  size_t filtered = 0;
  for (const Answer& answer : answered) {
    const bool absent = answer.outcome == Outcome::kAbsent;
    if (absent && answer.step == Step::kFilter) {
      ++filtered;  // The common case, added up first.
      continue;
    }
    answers(answer.step, answer.outcome).Add();
    if (absent) (answer.step == Step::kNullCache ? direct.stopped : direct.leaked).Add();
    if (answer.outcome == Outcome::kUnavailable) NoteFailure(*answer.text);
  }
  answers(Step::kFilter, Outcome::kAbsent).Add(filtered);
  direct.stopped.Add(filtered);
  direct.keys.Add(answered.size());
}

void Tally::CountFailure(const Answer& unavailable, size_t keys) {
  answers(unavailable.step, Outcome::kUnavailable).Add(keys);
  direct.keys.Add(keys);
  NoteFailure(*unavailable.text);
}

void Tally::CountMalformed(size_t keys) {
  malformed.Add(keys);
  direct.keys.Add(keys);
  direct.stopped.Add();
}

void Tally::CountPassed(bool only_by_shadow) {
  answers(Step::kFilter, Outcome::kMaybe).Add();
  if (only_by_shadow) would_reject.Add();
}

}  // namespace keysieve

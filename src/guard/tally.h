#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/clock.h"
#include "base/counter.h"
#include "cache/answer.h"
#include "guard/absent_sample.h"
#include "guard/promise.h"

namespace keysieve {

// What a guard has answered, for the status, the metrics and the audit. Each lookup and check
// reports here once, when it is finished. Thread-safe.
class Tally {
 public:
  using KeyAt = std::function<Key(size_t index)>;

  explicit Tally(size_t audit_rate) : absent_sample(audit_rate) {}

  // `in_filter` has a 0 for each key that the filter lacks, and a 1 for the others. Unless the
  // keys are `listed`, the status does not show them.
  void CountCheck(const Evidence& evidence, Verdict verdict, std::span<const uint8_t> in_filter,
                  const KeyAt& key_at, bool listed);
  // `filtered` says whether a filter could reject keys. Overwrites `in_filter`.
  void CountLookup(const Evidence& evidence, bool filtered, std::span<const Key> keys,
                   std::span<const Answer> answered, std::span<uint8_t> in_filter);

  Counter& answers(Step step, Outcome outcome) {
    return answers_[static_cast<size_t>(step)][static_cast<size_t>(outcome)];
  }

  // Of the keys that got an error, a recent one's.
  struct Failure {
    std::string reason;
    WallTime at;
  };
  std::optional<Failure> last_failure() const;

  Counter would_reject;  // In shadow mode.
  // Absent keys of lookups that could read the table, by whether a trusted filter stopped them.
  Counter true_negatives;
  Counter false_positives;
  Counter learned;
  Counter preloaded;
  Counter audited;
  Counter audit_misses;
  std::array<Counter, 3> queries;  // Statements of the query guard, by their answer.
  AbsentSample absent_sample;

 private:
  size_t SampleZeros(std::span<const uint8_t> flags, const KeyAt& key_at, bool listed = true);
  void NoteFailure(std::string_view reason);

  std::array<std::array<Counter, kOutcomeNames.size()>, kStepNames.size()> answers_;
  std::atomic<WallTime> failed_at_{};
  mutable Mutex mutex_;
  std::string failure_ GUARDED_BY(mutex_);
};

}  // namespace keysieve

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

// What a guard has answered, for the status, the metrics and the audit. Thread-safe.
//
// Each lookup and check shows it the keys that are absent. The Count calls are for whoever knows
// what the caller was told, since a reply may stand on several requests.
class Tally {
 public:
  using KeyAt = std::function<Key(size_t index)>;

  explicit Tally(size_t audit_rate) : absent_sample(audit_rate) {}

  // `in_filter` has a 0 for each key that the filter lacks, and a 1 for the others. Returns how
  // many it lacks. Unless the keys are `listed`, the status does not show them.
  size_t SampleCheck(const Evidence& evidence, Verdict verdict, std::span<const uint8_t> in_filter,
                     const KeyAt& key_at, bool listed);
  // `filtered` says whether a filter could reject keys. Overwrites `in_filter`.
  void SampleLookup(const Evidence& evidence, bool filtered, std::span<const Key> keys,
                    std::span<const Answer> answered, std::span<uint8_t> in_filter);

  // These five are for what a client asks directly.
  void CountCheck(const Evidence& evidence, Verdict verdict, size_t keys, size_t lacking);
  // For one key with several meanings. If it is lacking, only shadow mode keeps it from being
  // denied.
  void CountKey(bool lacking, bool denied);
  void CountLookup(std::span<const Answer> answered);
  void CountFailure(const Answer& unavailable, size_t keys);
  // For a request that was refused. Only the key that was at fault is a miss.
  void CountMalformed(size_t keys);
  // A request at the gate or a statement counts as one key, however many it has.
  void CountAbsent(Step step) { answers(step, Outcome::kAbsent).Add(); }
  void CountPassed(bool only_by_shadow);

  Counter& answers(Step step, Outcome outcome) {
    return answers_[static_cast<size_t>(step)][static_cast<size_t>(outcome)];
  }

  // Of the keys that got an error, a recent one's.
  struct Failure {
    std::string reason;
    WallTime at;
  };
  std::optional<Failure> last_failure() const;

  // Of the keys that clients ask about directly.
  struct Direct {
    Counter keys;
    Counter stopped;  // Absent or malformed, and answered from memory.
    Counter leaked;   // Lacking, and yet passed on or read.
  } direct;
  Counter malformed;     // Keys of requests that were refused for a key's form.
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

#pragma once

#include <array>
#include <mutex>

#include "base/counter.h"
#include "guard/absent_sample.h"
#include "guard/context.h"
#include "guard/trust.h"

namespace keysieve {

class SharedRows;

enum class TrustState { kLoading, kTrusted, kUntrusted };
inline constexpr std::array<std::string_view, 3> kTrustStateNames = {"loading", "trusted",
                                                                     "untrusted"};

// The rebuilder's side of a guard, as operators see it.
struct RebuildReport {
  bool running = false;  // Or asked for.
  bool waiting = false;  // For another scan of the table to end.
  uint64_t scanned = 0;
  uint64_t expected = 0;
  uint64_t failures = 0;
  std::optional<std::string> last_error;  // Cleared by a build that finishes.
};

struct MirrorReport {
  enum class State { kStandby, kBuilding, kFresh, kFailing };
  static constexpr std::array<std::string_view, 4> kStateNames = {"standby", "building", "fresh",
                                                                  "failing"};
  State state = State::kStandby;
  uint64_t builds = 0;
  std::optional<std::string> problem;
};

struct GuardStatus {
  TrustState state = TrustState::kLoading;
  std::optional<std::string> reason;         // For being untrusted.
  std::optional<std::string> filter_bypass;  // Why a configured filter rejects nothing.
  uint64_t generation = 0;
  uint64_t keys = 0;
  uint64_t capacity = 0;
  uint64_t filter_bytes = 0;
  double predicted_rate = 0;
  double fill = 0;  // Of the capacity, deleted keys included.
  RebuildReport rebuild;
  std::vector<MirrorReport> mirrors;  // In the order of the options.
};

// What a guard counts beside its answers.
struct GuardCounts {
  Counter would_reject;  // In shadow mode.
  // Absent keys of lookups that could read the table, by whether a trusted filter stopped them.
  Counter true_negatives;
  Counter false_positives;
  Counter audited;
  Counter audit_misses;
};

// Protects one key column of one table. Lookup (lookup.h) asks it. Thread-safe.
class Guard {
 public:
  Guard(GuardOptions options, const GuardContext& context);

  const GuardOptions& options() const { return options_; }
  const GuardContext& context() const { return context_; }
  Trust& trust() { return trust_; }
  GuardStatus status() const;

  // In shadow mode, neither the filter nor the null cache rejects a key.
  bool shadow() const { return shadow_; }
  void SetShadow(bool shadow);

  // Gets flights that have just started landed: from the shared cache, or else through the budget.
  void Read(Flights flights);

  // Treats the keys as just inserted or updated. Does nothing if one is malformed. Returns a 1 for
  // each key that the filter let through already, and a 0 for the others.
  Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys);
  // From now on, `next` gets the announcements too.
  void HandOverTo(const std::shared_ptr<Guard>& next);

  // Drops the key's cache entry. Returns whether that was a row.
  Result<bool> Evict(std::string_view key);

  void RequestRebuild();
  bool TakeRebuildRequest();
  // Notes that the filter may lack rows which the log does not have either. A request does too.
  void Doubt() { ++doubts_; }
  uint64_t doubts() const { return doubts_; }
  void ReportRebuild(const RebuildReport& report);
  void ReportMirror(size_t index, const MirrorReport& report);

  GuardCounts& counts() { return counts_; }
  AbsentSample& absent_sample() { return absent_sample_; }

  // Keys answered so far.
  Counter& answers(Step step, Outcome outcome) {
    return answers_[static_cast<size_t>(step)][static_cast<size_t>(outcome)];
  }

 private:
  const GuardOptions options_;
  const GuardContext context_;
  std::shared_ptr<SharedRows> shared_rows_;  // Null without a shared cache.
  Trust trust_;
  std::atomic<uint64_t> doubts_{0};
  std::atomic<bool> shadow_{options_.shadow};
  AbsentSample absent_sample_{static_cast<size_t>(options_.audit_rate)};
  GuardCounts counts_;
  std::array<std::array<Counter, kOutcomeNames.size()>, kStepNames.size()> answers_;

  mutable std::mutex report_mutex_;  // Guards all below.
  RebuildReport report_;
  std::vector<MirrorReport> mirrors_;
  bool rebuild_requested_ = false;
  std::weak_ptr<Guard> successor_;
};

}  // namespace keysieve

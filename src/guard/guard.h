#pragma once

#include <array>
#include <mutex>

#include "base/counter.h"
#include "guard/budget.h"
#include "guard/fence.h"
#include "guard/trust.h"

namespace keysieve {

enum class TrustState { kLoading, kTrusted, kUntrusted };
inline constexpr std::array<std::string_view, 3> kTrustStateNames = {"loading", "trusted",
                                                                     "untrusted"};

// The rebuilder's side of a guard, as operators see it.
struct RebuildReport {
  bool running = false;  // Or asked for.
  uint64_t scanned = 0;
  uint64_t expected = 0;
  uint64_t failures = 0;
  std::optional<std::string> last_error;  // Cleared by a build that finishes.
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
  RebuildReport rebuild;
};

// What all guards of a database share. It must outlive them.
struct GuardContext {
  const Clock& clock;
  Fence& fence;
  Budget& budget;
  CacheMemory& memory;
};

// Protects one key column of one table. Lookup (lookup.h) asks it. Thread-safe.
class Guard {
 public:
  Guard(GuardOptions options, const GuardContext& context)
      : options_(std::move(options)),
        context_(context),
        trust_(options_, context.memory, context.clock) {}

  const GuardOptions& options() const { return options_; }
  const GuardContext& context() const { return context_; }
  Trust& trust() { return trust_; }
  GuardStatus status() const;

  // Treats the keys as just inserted or updated. Does nothing if one is malformed. Returns a 1 for
  // each key that the filter let through already, and a 0 for the others.
  Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys);
  // Drops the key's cache entry. Returns whether that was a row.
  Result<bool> Forget(std::string_view key);

  void RequestRebuild();
  bool TakeRebuildRequest();
  void ReportRebuild(const RebuildReport& report);

  // Keys answered so far.
  Counter& answers(Step step, Outcome outcome) {
    return answers_[static_cast<size_t>(step)][static_cast<size_t>(outcome)];
  }

 private:
  const GuardOptions options_;
  const GuardContext context_;
  Trust trust_;
  std::array<std::array<Counter, kOutcomeNames.size()>, kStepNames.size()> answers_;

  mutable std::mutex report_mutex_;  // Guards the next two.
  RebuildReport report_;
  bool rebuild_requested_ = false;
};

}  // namespace keysieve

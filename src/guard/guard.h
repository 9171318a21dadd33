#pragma once

#include "guard/budget.h"
#include "guard/fence.h"
#include "guard/promise.h"
#include "guard/repeats.h"
#include "guard/router.h"
#include "guard/tally.h"
#include "guard/trust.h"

namespace keysieve {

// What all guards of a database share. Its runtime owns these, and must outlive the guards' work.
struct GuardContext {
  const Clock& clock;
  Fence& fence;
  Budget& budget;
  CacheMemory& memory;
  SharedCache* shared = nullptr;
};

enum class TrustState { kLoading, kTrusted, kUntrusted };
inline constexpr std::array<std::string_view, 3> kTrustStateNames = {"loading", "trusted",
                                                                     "untrusted"};

struct GuardStatus {
  TrustState state = TrustState::kLoading;
  std::optional<std::string> reason;         // For being untrusted.
  std::optional<std::string> filter_bypass;  // Why a configured filter rejects nothing.
  std::optional<std::string> row_error;      // Why lookups cannot give rows, though checks work.
  uint64_t generation = 0;
  std::optional<FilterKind> filter;
  uint64_t keys = 0;
  uint64_t capacity = 0;
  uint64_t filter_bytes = 0;
  double predicted_rate = 0;
  double fill = 0;  // Of the capacity, deleted keys included.
};

// A view, and how far to believe it when its filter lacks a key or its cache has a null.
struct Observation {
  Evidence evidence;
  std::shared_ptr<const View> view;
};

// Protects one key of one table, or of its shards. Lookups and checks ask it, the feed and the
// builds change it through trust(), and a RunningGuard does its background work. Thread-safe.
class Guard : public std::enable_shared_from_this<Guard> {
 public:
  // The context's fence stands for all of the router's databases.
  Guard(GuardOptions options, const GuardContext& context,
        std::unique_ptr<Router> router = NewTableRouter());

  const GuardOptions& options() const { return options_; }
  const GuardContext& context() const { return context_; }
  Router& router() { return *router_; }
  Trust& trust() { return trust_; }
  Tally& tally() { return tally_; }
  // Null if its checks do not learn.
  Repeats* repeats() { return repeats_.get(); }
  Observation Observe() const;
  GuardStatus status() const;

  // In shadow mode, neither the filter nor the null cache rejects a key.
  bool shadow() const { return shadow_; }
  void SetShadow(bool shadow);

  // Takes inserts that the feed has not reported.
  void OnUnlogged(std::span<const Change> changes);

  // Treats the keys as just inserted or updated. Does nothing if one is malformed. Returns a 1 for
  // each key that the filter let through already, and a 0 for the others.
  Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys);
  // Drops the key's cache entry. Returns whether that was a row.
  Result<bool> Evict(std::string_view key);

 private:
  const GuardOptions options_;
  const GuardContext context_;
  const std::unique_ptr<Router> router_;
  std::unique_ptr<Repeats> repeats_;
  Trust trust_{options_, context_.memory, context_.clock};
  std::atomic<bool> shadow_{options_.shadow};
  Tally tally_{static_cast<size_t>(options_.audit_rate)};
};

}  // namespace keysieve

#pragma once

#include "gate/miss_allowance.h"
#include "guard/guard.h"

namespace keysieve {

// What the gate did with a request. All but the last two let it pass.
enum class Passage : uint8_t {
  kNoRoute,
  kExcepted,
  kNoKey,
  kOtherMethod,  // A miss that may change something.
  kPassed,       // Its key may exist.
  kAllowed,
  kUnsure,    // Past the allowance, but the gate could not tell, or could not say so.
  kShadowed,  // Only shadow mode lets it pass.
  kDenied,    // Its key is absent.
  kRefused,   // It is part of a flood, and not known to be absent.
};
inline constexpr std::array<std::string_view, 10> kPassageNames = {
    "no-route", "excepted", "no-key",   "other-method", "passed",
    "allowed",  "unsure",   "shadowed", "denied",       "refused"};

// A guard, with what the gate keeps for it. Thread-safe.
struct GatedGuard {
  explicit GatedGuard(std::shared_ptr<Guard> gated) : guard(std::move(gated)) {}

  const std::shared_ptr<Guard> guard;
  // A guard that takes another's place takes this too, before it is served.
  std::shared_ptr<MissAllowance> allowance =
      std::make_shared<MissAllowance>(guard->options().miss_allowance);
  // Each request counts at one guard, however many it concerns.
  std::array<Counter, kPassageNames.size()> requests;
  // What the fence's passed_at() was when it was last found late. While it still is that, no
  // request waits for the fence.
  std::atomic<TimePoint> late_after{TimePoint::max()};
};

}  // namespace keysieve

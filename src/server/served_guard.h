#pragma once

#include "gate/gated_guard.h"
#include "sync/reports.h"

namespace keysieve {

// A guard as the routes and commands see it: with its background work, which the daemon does.
// Thread-safe.
class ServedGuard : public GatedGuard {
 public:
  using GatedGuard::GatedGuard;
  virtual ~ServedGuard() = default;

  virtual GuardReport report() const = 0;
  // Whether the daemon was started with it, so that it is not ready without it.
  virtual bool from_the_start() const = 0;
  // Whether it is known to have trouble in building.
  virtual bool has_failed() const { return report().rebuild.failures > 0; }
  virtual void RequestRebuild() = 0;
  // As Guard::Announce(), and for the guard that a reload is building in this one's place too.
  virtual Result<std::vector<uint8_t>> Announce(std::span<const std::string_view> keys) = 0;

  const WallTime started_at = SystemClock().WallNow();  // Of its counts.
};

}  // namespace keysieve

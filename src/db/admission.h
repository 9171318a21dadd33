#pragma once

#include <array>
#include <optional>

#include "base/back_off.h"
#include "base/mutex.h"
#include "db/limits.h"

namespace keysieve {

// Remembers for which needs a server had no room, so that a node does not keep connecting to find
// that out. Each pause has a random length, or nodes that were refused together would come back
// together. Thread-safe.
class Admission {
 public:
  // For `patience` after the first of a run of refusals, a connection is worth waiting for.
  Admission(const Clock& clock, Duration patience) : clock_(clock), patience_(patience) {}

  // Before connecting. Fails during a pause.
  Status MayTry(Need need);
  // After connecting, with the limits as the new connection sees them. If it fails, close that.
  Status MayKeep(Need need, const Limits& limits);
  // Begins a pause, which is longer than the last.
  void Refused(Need need, const Error& why);
  // How long to wait before trying again. Empty if it is better to fail.
  std::optional<Duration> WorthWaiting(Need need) const;

  // Whether anything was refused since the last call.
  bool TakeRefused();
  // Begins or ends pauses, by the limits as an open connection sees them.
  void Saw(const Limits& limits, Duration pause);

 private:
  struct Pause {
    Error why;
    TimePoint until = TimePoint::min();
    TimePoint patient_until = TimePoint::min();
    BackOff length{std::chrono::milliseconds(100), std::chrono::seconds(3)};
  };

  Pause& PauseOf(Need need) REQUIRES(mutex_) { return pauses_[static_cast<size_t>(need)]; }
  void Foresee(Need need, const Limits& limits, Duration pause) REQUIRES(mutex_);

  const Clock& clock_;
  const Duration patience_;
  mutable Mutex mutex_;
  std::array<Pause, 3> pauses_ GUARDED_BY(mutex_);
  bool refused_ GUARDED_BY(mutex_) = false;
};

// From three quarters of `pause` to five quarters.
Duration Jittered(Duration pause);

}  // namespace keysieve

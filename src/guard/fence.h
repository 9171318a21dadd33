#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.h"

namespace keysieve {

// Tells how far a database's change feed has been applied. Lookups wait on it before they say
// "absent"; promise.cc says why that is enough. Thread-safe.
class Fence {
 public:
  virtual ~Fence() = default;

  // Every commit that returned before this time has been applied to the guards, and the caller
  // sees the effects.
  virtual TimePoint passed_at() const = 0;

  // Why the last fence failed. Empty if it passed.
  virtual std::optional<std::string> fault() const = 0;
  virtual bool failing() const = 0;
  // How many fences have been sent, and how long they took in all.
  virtual uint64_t sent() const = 0;
  virtual Duration time_taken() const = 0;
  // The time since passed_at(), or since the start if no fence has passed.
  virtual Duration lag() const = 0;
  // The time between fences now, while lookups wait.
  virtual Duration interval() const = 0;

  // Calls `done`, from any thread and within a bounded time: with true once a fence that was sent
  // after this call has passed, or with false if there is none to be had.
  virtual void Await(std::function<void(bool passed)> done) = 0;
};

}  // namespace keysieve

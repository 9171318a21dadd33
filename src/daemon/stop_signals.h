#pragma once

#include <csignal>
#include <utility>

#include "base/clock.h"

namespace keysieve {

// Holds back SIGINT, SIGTERM and SIGHUP in this thread and in those that it starts from now on.
class StopSignals {
 public:
  StopSignals();
  // Waits for one. Returns whether SIGINT or SIGTERM has come.
  bool Wait(Duration timeout);
  // Whether Wait() has seen a SIGHUP since the last call.
  bool TakeHangUp() { return std::exchange(hung_up_, false); }

 private:
  sigset_t signals_{};
  bool came_ = false;
  bool hung_up_ = false;
};

}  // namespace keysieve

#pragma once

#include <csignal>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace keysieve {

// Holds back SIGINT and SIGTERM in this thread and in those that it starts from now on.
class StopSignals {
 public:
  StopSignals();
  // Whether one has come, or comes within `timeout`.
  bool Wait(Duration timeout);

 private:
  sigset_t signals_{};
  bool came_ = false;
};

// `keysieve serve`: runs until it is told to stop.
Status Serve(const std::string& config_file);

}  // namespace keysieve

#pragma once

#include "sync/reports.h"

namespace keysieve {

// Keeps one of a guard's mirrors fresh for as long as it exists. A RunningGuard has one for each.
class Keeper : protected ChangeSink {
 public:
  // Thread-safe, and does not wait for the mirror.
  virtual MirrorReport report() const = 0;
};

}  // namespace keysieve

#pragma once

#include "base/clock.h"
#include "cache/caches.h"
#include "cache/shared_cache.h"
#include "guard/budget.h"
#include "guard/fence.h"

namespace keysieve {

// What all guards of a database share. Its runtime owns these, and must outlive the guards' work.
struct GuardContext {
  const Clock& clock;
  Fence& fence;
  Budget& budget;
  CacheMemory& memory;
  SharedCache* shared = nullptr;
};

}  // namespace keysieve

#pragma once

#include "base/clock.h"
#include "guard/budget.h"
#include "guard/caches.h"
#include "guard/fence.h"
#include "guard/shared_cache.h"

namespace keysieve {

// What all guards of a database share. It must outlive them.
struct GuardContext {
  const Clock& clock;
  Fence& fence;
  Budget& budget;
  CacheMemory& memory;
  SharedCache* shared = nullptr;
};

}  // namespace keysieve

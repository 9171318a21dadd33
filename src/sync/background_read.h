#pragma once

#include "guard/guard.h"

namespace keysieve {

// Reads keys that no lookup waits for, through the guard's budget. Calls `done` once for each, from
// any thread, with its id. A key from before a change of schema may end at once as a failed read.
void ReadInBackground(Guard& guard, const View& view, std::span<const Key> keys, Priority priority,
                      const std::function<void(const std::string& id, const FlightResult&)>& done);

}  // namespace keysieve

#pragma once

#include "guard/guard.h"

namespace keysieve {

// What a guard's filter and nulls say of a key as things stand, without a fence. It chooses what to
// ask, and is no answer.
enum class Seems {
  kAbsent,
  kUnreadable,  // It has characters that no stored key has, and only the table can compare it.
  kPresent,
};
Seems Sift(Guard& guard, const std::string& text, TimePoint now);

// Leaves only the first key that does not seem absent. Returns false if all do, and leaves them.
bool NarrowToPresent(Guard& guard, std::vector<std::string>& keys);

}  // namespace keysieve

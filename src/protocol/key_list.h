#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace keysieve {

// Reads the body {"keys": [...]}. A number becomes its text as written, so that none is rounded.
// A key of several `parts` is a list, and comes back joined. It stops at the first key past
// `max_keys`.
Result<std::vector<std::string>> ParseKeyList(std::string_view json, size_t max_keys,
                                              size_t parts = 1);

// Reads the body {"NAME": true} or {"NAME": false}.
Result<bool> ParseSwitch(std::string_view json, std::string_view name);

}  // namespace keysieve

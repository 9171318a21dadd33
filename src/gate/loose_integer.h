#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keysieve {

// The integer that an application or its database makes of a text that is not quite one, in
// decimal. Empty if it takes the text for a number that is no integer, and null if for none at all.
std::optional<std::string> LooseInteger(std::string_view text);

}  // namespace keysieve

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// The parts of an application's URL, for the gate's routes. Applications do not all read a URL in
// the same way, and the gate must not deny what any of them would find.
namespace keysieve {

// A name or a value of a query, in which + is a space.
Result<std::string> FormDecode(std::string_view text);

// Equal for names of parameters that some application takes for one.
std::string FoldedName(std::string_view name);

// Without the controls, spaces and invisible characters at its ends, which Laravel trims.
std::string_view TrimInvisible(std::string_view value);

// The segments of a path that starts with a slash, without its trailing slashes.
std::vector<std::string_view> SplitPath(std::string_view path);

// The decoded segments of the target's path. Empty if applications differ on them.
std::vector<std::string> UnambiguousSegments(std::string_view target);

// Each value that an application may take for a query parameter: PHP takes the last, and a servlet
// the first. Empty if the parameter is missing, and null if those values cannot be listed.
std::optional<std::vector<std::string>> ValuesOf(std::string_view target, std::string_view name);

}  // namespace keysieve

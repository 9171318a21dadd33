#pragma once

#include <string>
#include <string_view>

namespace keysieve {

// `text` without the password of a SCHEME://USER:PASSWORD@HOST in it, even a malformed one.
std::string WithoutPassword(std::string_view text);

}  // namespace keysieve

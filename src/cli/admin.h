#pragma once

#include <string>

#include "base/result.h"

namespace keysieve {

// Commands for a running daemon. They take its address and tokens from `config_file`; if that is
// empty, from ./keysieve.toml if there is one, and else the defaults.

// `keysieve status`: prints its guards as a table.
Status ShowStatus(const std::string& config_file);

// `keysieve rebuild`: returns when the build has finished.
Status Rebuild(const std::string& config_file, const std::string& guard);

}  // namespace keysieve

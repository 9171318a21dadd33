#pragma once

#include <string>

#include "base/result.h"

namespace keysieve {

// `keysieve doctor`: prints each finding with its fix. Fails if one would stop the daemon.
Status Doctor(const std::string& config_file);

}  // namespace keysieve

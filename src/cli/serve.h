#pragma once

#include <string>

#include "base/result.h"

namespace keysieve {

// `keysieve serve`: runs until it is told to stop, and reloads on SIGHUP.
Status Serve(const std::string& config_file);

}  // namespace keysieve

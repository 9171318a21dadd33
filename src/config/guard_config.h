#pragma once

#include "config/config.h"
#include "config/section.h"

namespace keysieve {

// Reads [guards] into `config`, whose other sections must have been read.
void ReadGuards(ConfigSection guards, const std::filesystem::path& folder, Config& config);

}  // namespace keysieve

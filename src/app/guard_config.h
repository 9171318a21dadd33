#pragma once

#include "app/config.h"
#include "app/config_section.h"

namespace keysieve {

// Reads [guards] into `config`, whose other sections must have been read.
void ReadGuards(ConfigSection guards, const std::filesystem::path& folder, Config& config);

}  // namespace keysieve

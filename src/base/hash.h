#pragma once

#include <cstdint>
#include <string_view>

namespace keysieve {

// XXH3. Stored formats depend on its values.
uint64_t Hash(std::string_view bytes, uint64_t seed = 0);

}  // namespace keysieve

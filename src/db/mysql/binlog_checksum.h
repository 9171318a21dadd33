#pragma once

#include <cstdint>
#include <string_view>

namespace keysieve::mysql {

// The CRC-32 that ends an event. It equals zlib's, which would be most of the cost of reading past
// the rows of an unguarded table.
uint32_t Checksum(std::string_view bytes);

}  // namespace keysieve::mysql

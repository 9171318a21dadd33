#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/result.h"

// Unpacks compressed binlog events, for the decoder.
namespace keysieve::mysql {

// No event is larger than the servers' greatest max_allowed_packet.
inline constexpr size_t kMaxEventBytes = size_t{1} << 30;

// The part of an event that MariaDB's log_bin_compress has compressed.
Result<std::string> InflateMariadb(std::string_view compressed);

// Hands `take` the content of a zstd stream, in pieces of bounded size.
Status StreamZstd(std::string_view compressed, const std::function<Status(std::string_view)>& take);

}  // namespace keysieve::mysql

#pragma once

#include <cstdint>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace keysieve {

// "100ms", "1.5s", "5m", "1h", "7d".
Result<Duration> ParseDuration(std::string_view text);
// "512KB", "256MB", "1GB". These are powers of 1,024, as are KiB, MiB and GiB.
Result<uint64_t> ParseSize(std::string_view text);
// "03:00".
Result<std::chrono::minutes> ParseTimeOfDay(std::string_view text);

}  // namespace keysieve

#include "config/values.h"

#include <map>

#include "base/text.h"

namespace keysieve {
namespace {

// The number times its unit's factor, if that is at most `limit`.
std::optional<double> Scale(std::string_view text, const std::map<std::string, double>& units,
                            double limit) {
  text = Trim(text);
  const size_t split = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = ParseNumber<double>(text.substr(0, split));
  const auto unit = units.find(Lower(Trim(text.substr(split))));
  if (!number || unit == units.end() || *number * unit->second > limit) return std::nullopt;
  return *number * unit->second;
}

}  // namespace

Result<Duration> ParseDuration(std::string_view text) {
  constexpr double kDay = 86'400e9;
  const auto nanoseconds =
      Scale(text, {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", kDay}},
            3650 * kDay);
  if (nanoseconds) return Duration(static_cast<int64_t>(*nanoseconds));
  return Error{R"(expected a time with its unit, such as "100ms", "2s", "5m", "1h" or "7d")"};
}

Result<uint64_t> ParseSize(std::string_view text) {
  const std::map<std::string, double> units = {{"b", 1},       {"kb", 0x1p10},  {"kib", 0x1p10},
                                               {"mb", 0x1p20}, {"mib", 0x1p20}, {"gb", 0x1p30},
                                               {"gib", 0x1p30}};
  if (const auto bytes = Scale(text, units, 0x1p50)) return static_cast<uint64_t>(*bytes);
  return Error{R"(expected a size with its unit, such as "512KB", "256MB" or "2GB")"};
}

Result<std::optional<std::chrono::minutes>> ParseRebuildAt(std::string_view text) {
  if (text == "never") return std::nullopt;
  const size_t colon = text.find(':');
  const auto hours = ParseNumber<unsigned>(text.substr(0, colon));
  const auto minutes = ParseNumber<unsigned>(text.substr(colon + 1));
  if (colon == std::string::npos || !hours || !minutes || *hours > 23 || *minutes > 59) {
    return Error{R"(expected a time of day such as "03:00", or "never")"};
  }
  return std::chrono::minutes(*hours * 60 + *minutes);
}

}  // namespace keysieve

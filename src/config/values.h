#pragma once

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "config/section.h"
#include "config/units.h"

// Parsers for ConfigSection::Read().
namespace keysieve {

inline auto DurationBetween(std::string_view lowest, std::string_view highest) {
  return [=](std::string_view text) -> Result<Duration> {
    KS_ASSIGN(const Duration value, ParseDuration(text));
    if (value >= *ParseDuration(lowest) && value <= *ParseDuration(highest)) return value;
    return Error{Cat("expected a time from \"", lowest, "\" to \"", highest, "\"")};
  };
}

inline Result<std::string> NotEmpty(const std::string& text) {
  if (text.empty()) return Error{"must not be empty"};
  return text;
}

inline auto ReadableFileIn(const std::filesystem::path& folder) {
  return [folder](const std::string& path) -> Result<std::string> {
    if (!std::ifstream(folder / path)) return Error{Cat("cannot read ", (folder / path).string())};
    return (folder / path).string();
  };
}

}  // namespace keysieve

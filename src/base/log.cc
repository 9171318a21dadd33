#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"

namespace keysieve {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("keysieve", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v");
    return made;
  }();
  return logger;
}

spdlog::level::level_enum Convert(LogLevel level) {
  if (level == LogLevel::kInfo) return spdlog::level::info;
  return level == LogLevel::kWarning ? spdlog::level::warn : spdlog::level::err;
}

}  // namespace

void Log(LogLevel level, std::string_view message) {
  const std::string line = Printable(message);
  Logger().log(Convert(level), spdlog::string_view_t(line));
}

void SetLogLevel(LogLevel lowest) { Logger().set_level(Convert(lowest)); }

}  // namespace keysieve

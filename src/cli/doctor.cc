#include "cli/commands.h"

#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "daemon/database_runtime.h"
#include "daemon/redis_services.h"

namespace keysieve {

Status Doctor(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  Findings findings =
      NewDatabase(config.database.endpoint)->Check(config.Tables(), config.database.follow_log);
  if (config.redis) {
    SetLogLevel(LogLevel::kError);
    KS_ASSIGN(const auto redis, RedisServices::Start(*config.redis));
    findings.Append(redis->Check(config.guards));
  }
  if (!config.database.follow_log) findings.Warn(std::string(kNoFeedWarning));
  for (const std::string& text : findings.blockers)
    std::cout << "blocker: " << Printable(text) << '\n';
  for (const std::string& text : findings.warnings)
    std::cout << "warning: " << Printable(text) << '\n';
  if (!findings.blockers.empty()) return Error{"fix the blockers, then run keysieve doctor again"};
  std::cout << "ok: nothing stands in the way of keysieve serve\n";
  return {};
}

}  // namespace keysieve

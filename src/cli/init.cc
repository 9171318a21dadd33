#include "cli/commands.h"

#include "cli/config_text.h"
#include "daemon/database_runtime.h"

namespace keysieve {

Status Init(const InitOptions& options) {
  KS_ASSIGN(ConfigText config, ConfigText::For(options));
  const std::unique_ptr<Database> database = NewDatabase(config.endpoint());
  std::set<std::string> seen;
  for (const std::string& table : options.tables) {
    if (!seen.insert(table).second) continue;
    KS_ASSIGN(const Suggestion guard, Suggest(*database, table, options.key));
    config.AddGuard(table, guard);
  }
  config.Print();
  return {};
}

}  // namespace keysieve

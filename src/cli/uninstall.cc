#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "config/config.h"
#include "daemon/database_runtime.h"

namespace keysieve {

Status Uninstall(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  if (IsRunning(config_file))
    return Error{
        "keysieve is running with this config, and needs what would be removed; stop it first"};
  std::vector<std::string> failures;
  bool ran_any = false;
  for (const auto& [name, database] : config.databases) {
    const std::string label = config.names_databases() ? Cat("database ", name, ": ") : "";
    const Status removed = NewDatabase(database.endpoint)->Uninstall([&](const std::string& sql) {
      std::cout << label << Printable(sql) << '\n';
      ran_any = true;
    });
    if (!removed.ok()) failures.push_back(label + removed.error().message);
  }
  if (!failures.empty()) return Error{Join(failures, "; ")};
  std::cout << (ran_any ? "ok: nothing of keysieve's is left\n"
                        : "ok: keysieve has added nothing\n");
  return {};
}

}  // namespace keysieve

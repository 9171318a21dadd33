#include "cli/commands.h"

#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "cli/key_form.h"
#include "config/config.h"
#include "daemon/check_guards.h"
#include "daemon/database_runtime.h"
#include "daemon/redis_services.h"

namespace keysieve {
namespace {

// A lookup by UUID would find no row.
void CheckUuids(const GuardOptions& guard, Database& database, Findings& findings) {
  const KeyForm form = FindKeyForm(database, guard.table);
  const bool swaps = guard.table.binary_keys == KeyType::kSwappedUuid;
  if (form != (swaps ? KeyForm::kPlainUuids : KeyForm::kSwappedUuids)) return;
  findings.Warn(Cat("guard ", guard.name, ": going by its first rows, lookups by UUID need uuid = ",
                    swaps ? R"("plain")" : R"("swapped")"));
}

// Returns false if no other node fits.
bool PrintRoom(const Config& config, const std::string& name, Database& database) {
  const auto room = database.FindRoom(config.databases.at(name).follow_log);
  if (!room) return true;
  std::cout << (room->nodes > 0 ? "ok: " : "warning: ")
            << (config.names_databases() ? Cat("database ", name, ": ") : "") << room->text << '\n';
  return room->nodes > 0;
}

}  // namespace

Status DoctorOffline(const std::string& config_file) {
  std::vector<std::string> unchecked;
  KS_TRY(LoadConfig(config_file, &unchecked));
  for (const std::string& text : unchecked) std::cout << "warning: " << Printable(text) << '\n';
  std::cout << "ok: the file is valid; no database was asked\n";
  return {};
}

Status Doctor(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  std::map<std::string, std::unique_ptr<Database>> databases;
  Findings findings = CheckGuards(config, config.guards, [&](const std::string& name) -> Database& {
    return *(databases[name] = NewDatabase(config.databases.at(name).endpoint));
  });
  for (const GuardOptions& guard : config.guards) {
    if (findings.blockers.empty() && !guard.sharded())
      CheckUuids(guard, *databases.at(guard.databases[0]), findings);
  }
  for (const auto& [name, database] : config.databases) {
    if (!databases.contains(name))
      findings.Warn(Cat("no guard uses database ", name, ", so it was not checked"));
  }
  if (const ListenConfig& listen = config.listen; !listen.tls_cert.empty())
    findings.Require(LoadTlsIdentity(listen.tls_cert, listen.tls_key).status());
  if (config.redis) {
    SetLogLevel(LogLevel::kError);
    KS_ASSIGN(const auto redis, RedisServices::Start(*config.redis));
    findings.Append(redis->Check(config.guards));
  }
  for (const std::string& text : findings.blockers)
    std::cout << "blocker: " << Printable(text) << '\n';
  for (const std::string& text : findings.warnings)
    std::cout << "warning: " << Printable(text) << '\n';
  if (!findings.blockers.empty()) return Error{"fix the blockers, then run keysieve doctor again"};
  bool fits = true;
  for (const auto& [name, database] : databases) fits &= PrintRoom(config, name, *database);
  std::cout << (fits ? "ok: nothing stands in the way of keysieve serve\n"
                     : "warning: another node needs room first; with --wait, it keeps trying\n");
  return {};
}

}  // namespace keysieve

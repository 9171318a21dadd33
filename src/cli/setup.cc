#include "cli/commands.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "daemon/database_runtime.h"
#include "daemon/redis_services.h"

namespace keysieve {
namespace {

// A JSON string is a TOML string too. ${ is escaped from the config's expansion.
std::string Literal(std::string text) {
  for (size_t at = 0; (at = text.find("${", at)) != std::string::npos; at += 3)
    text.insert(at, "$");
  return boost::json::serialize(boost::json::string_view(text));
}

std::string GuardNameFor(const std::string& table) {
  std::string name = table.substr(0, kMaxGuardName);
  std::ranges::replace_if(name, std::not_fn(IsGuardNameCharacter), '_');
  return name;
}

}  // namespace

Status Init(const InitOptions& options) {
  KS_ASSIGN(Endpoint endpoint, ParseDatabaseUrl(options.url, std::filesystem::current_path()));
  const bool is_file = endpoint.kind == DatabaseKind::kSqlite;
  std::string settings =
      Cat("url = ", Literal(is_file ? "sqlite:" + endpoint.name : options.url), "\n");
  const char* password = std::getenv("DB_PASSWORD");
  if (!is_file && endpoint.password.empty() && password != nullptr) {
    endpoint.password = password;
    settings += "password = \"${DB_PASSWORD}\"\n";
  }
  endpoint.tls = options.tls || !options.tls_ca.empty();
  if (endpoint.tls) settings += "tls = true\n";
  if (!options.tls_ca.empty()) {
    endpoint.tls_ca = std::filesystem::absolute(options.tls_ca);
    settings += Cat("tls_ca = ", Literal(endpoint.tls_ca), "\n");
  }

  const auto database = NewDatabase(endpoint);
  KS_ASSIGN(TableOutline outline, database->Outline(options.table));
  const std::string key = options.key.empty() ? outline.key : options.key;
  if (key.empty()) {
    return Error{Cat("no single column of ", options.table, " has a unique index; choose one of ",
                     Join(outline.columns, ", "), " with --key")};
  }
  KS_TRY(database->Open({options.table, key}));

  std::ranges::transform(outline.columns, outline.columns.begin(), Literal);
  const std::string name = GuardNameFor(options.table);
  std::cout << "[database]\n"
            << settings << "\n[listen]\nhttp = \"127.0.0.1:8080\"\n\n"
            << "# GET /v1/lookup/" << name << "/KEY\n[guards." << name << "]\n"
            << "table = " << Literal(options.table) << "\nkey = " << Literal(key) << "\n"
            << "# What a lookup returns. Remove the columns that clients must not see.\n"
            << "columns = [" << Join(outline.columns, ", ") << "]\n";
  return {};
}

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

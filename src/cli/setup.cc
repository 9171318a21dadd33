#include "cli/commands.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <iostream>

#include "base/log.h"
#include "base/text.h"
#include "cli/suggest.h"
#include "cli/url_password.h"
#include "config/config.h"
#include "daemon/check_guards.h"
#include "daemon/database_runtime.h"
#include "daemon/redis_services.h"

namespace keysieve {
namespace {

// A JSON string is a TOML string too. ${ is escaped from the config's expansion.
std::string Literal(std::string text) {
  for (size_t at = 0; (at = text.find("${", at)) != std::string::npos; at += 3)
    text.insert(at, 1, '$');
  return boost::json::serialize(boost::json::string_view(text));
}

std::string Literals(std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), Literal);
  return Join(texts, ", ");
}

std::string Comment(std::string_view text) { return Cat("# ", Printable(text), "\n"); }

std::string GuardNameFor(const std::string& table) {
  std::string name = table.substr(0, kMaxGuardName);
  std::ranges::replace_if(name, std::not_fn(IsGuardNameCharacter), '_');
  return name;
}

std::string KeyFormLines(KeyForm form) {
  switch (form) {
    case KeyForm::kPlainUuids:
      return "# The rows' keys are the bytes of UUIDs.\nuuid = \"plain\"\n";
    case KeyForm::kSwappedUuids:
      return "# The rows' keys are UUIDs as from UUID_TO_BIN(x, 1).\nuuid = \"swapped\"\n";
    case KeyForm::kText:
      return "# The key is binary, and the rows have text in it. Give lookups that text in hex.\n";
    case KeyForm::kOtherBytes:
      return "# The key is binary. Give it to lookups in hex.\n";
    case KeyForm::kUnknown:
      return "# The key is binary, so lookups take it in hex. The rows do not tell whether it "
             "holds "
             "UUIDs.\n# If it does, set uuid = \"plain\", or \"swapped\" for those from "
             "UUID_TO_BIN(x, 1).\n";
    case KeyForm::kNotBinary:
      break;
  }
  return "";
}

std::string WhereLines(const Suggestion& guard) {
  const auto& [column, where, tried, met, tried_all] = guard.soft_deletes;
  if (column.empty()) return "";
  if (where.empty()) {
    return Comment(column + " may mark deleted rows, but the rows do not tell which are live.") +
           Comment("If the application takes some for absent, give its condition as where.");
  }
  const std::string evidence =
      tried == 0 ? "There were no rows to try it on, so check it against the application's."
                 : Cat("It keeps ", FormatCount(met), " of the ", tried_all ? "" : "first ",
                       FormatCount(tried), " rows.");
  return Cat(
      Comment(guard.needs_where
                  ? "The key's index has only the rows that meet where. All others are absent."
                  : "If the application takes soft-deleted rows for absent, remove the # "
                    "before where."),
      Comment(evidence), guard.needs_where ? "" : "# ", "where = ", Literal(where), "\n");
}

void PrintGuard(const std::string& table, const Suggestion& guard) {
  const std::string name = GuardNameFor(table);
  const bool single = guard.key.size() == 1;
  const std::string key_list = Cat("[", Literals(guard.key), "]");
  std::cout << Comment(Cat("GET /v1/lookup/", name, "/", single ? "KEY" : Join(guard.key, "/")))
            << "[guards." << name << "]\ntable = " << Literal(table) << "\n";
  if (!guard.passed_over.empty()) std::cout << Comment(guard.passed_over);
  std::cout << "key = " << (single ? Literal(guard.key[0]) : key_list) << "\n"
            << KeyFormLines(guard.key_form) << WhereLines(guard);
  if (!guard.other_columns.empty()) {
    std::cout << Comment("What a lookup returns. Add those of these that all clients may see:")
              << Comment(Literals(guard.other_columns));
  }
  std::cout << "columns = " << key_list << "\n";
}

// Returns the config's lines for the same settings.
std::string SetTls(const InitOptions& options, Endpoint& endpoint) {
  std::string lines;
  const auto set_file = [&lines](const char* name, const std::string& given, std::string& file) {
    if (given.empty()) return;
    file = std::filesystem::absolute(given);
    lines += Cat(name, " = ", Literal(file), "\n");
  };
  set_file("tls_ca", options.tls_ca, endpoint.tls_ca);
  set_file("tls_cert", options.tls_cert, endpoint.tls_cert);
  set_file("tls_key", options.tls_key, endpoint.tls_key);
  if (!options.tls_verify.empty()) lines += Cat("tls_verify = ", Literal(options.tls_verify), "\n");
  if (options.tls_verify == "authority") endpoint.tls_verify = TlsVerify::kAuthority;
  if (options.tls_verify == "none") endpoint.tls_verify = TlsVerify::kNone;
  endpoint.tls = options.tls || !lines.empty();
  return endpoint.tls ? "tls = true\n" + lines : "";
}

// A lookup by UUID would find no row.
void CheckUuids(const GuardOptions& guard, Database& database, Findings& findings) {
  const KeyForm form = FindKeyForm(database, guard.table);
  const bool swaps = guard.table.binary_keys == KeyType::kSwappedUuid;
  if (form != (swaps ? KeyForm::kPlainUuids : KeyForm::kSwappedUuids)) return;
  findings.Warn(Cat("guard ", guard.name, ": going by its first rows, lookups by UUID need uuid = ",
                    swaps ? R"("plain")" : R"("swapped")"));
}

}  // namespace

Status Init(const InitOptions& options) {
  KS_ASSIGN(Endpoint endpoint, ParseDatabaseUrl(options.url, std::filesystem::current_path()));
  const bool is_file = endpoint.kind == DatabaseKind::kSqlite;
  if (is_file && WithoutPassword(options.url) != options.url)
    return Error{"SQLite has no users or passwords; expected sqlite:PATH"};
  std::string settings = Cat(
      "url = ", Literal(is_file ? "sqlite:" + endpoint.name : WithoutPassword(options.url)), "\n");
  const char* variable = std::getenv("DB_PASSWORD");
  const std::string in_url = endpoint.password.setting().text;
  if (!is_file && (!in_url.empty() || variable != nullptr)) {
    if (in_url.empty()) endpoint.password.Set({.text = variable});
    settings += Comment("Set DB_PASSWORD to the password wherever keysieve reads this file.");
    settings += "password = \"${DB_PASSWORD}\"\n";
  }
  settings += SetTls(options, endpoint);
  KS_TRY(CheckTls(endpoint));
  if (endpoint.kind == DatabaseKind::kPostgres) {
    settings += Comment("To let keysieve publish its tables by itself, remove the next line's #.");
    settings += Comment("manage_publication = true");
  }

  KS_ASSIGN(const Suggestion guard, Suggest(*NewDatabase(endpoint), options.table, options.key));
  // The config usually goes into a file, so what is left to do is said on the terminal too.
  if (!in_url.empty() && (variable == nullptr || in_url != variable))
    std::cerr << "keysieve: the config leaves the password out; set DB_PASSWORD to it\n";
  for (const std::string& blocker : guard.blockers) {
    const std::string text = "doctor and serve refuse this config for now: " + blocker;
    std::cerr << "keysieve: " << Printable(text) << '\n';
    std::cout << Comment(text);
  }
  std::cout << "[database]\n" << settings << "\n[listen]\nhttp = \"127.0.0.1:8080\"\n\n";
  PrintGuard(options.table, guard);
  return {};
}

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
  std::cout << "ok: nothing stands in the way of keysieve serve\n";
  return {};
}

}  // namespace keysieve

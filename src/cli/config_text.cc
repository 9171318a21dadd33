#include "cli/config_text.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <cstdlib>
#include <iostream>

#include "base/text.h"
#include "cli/url_password.h"
#include "config/config.h"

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

std::string GuardLines(const std::string& name, const std::string& table, const Suggestion& guard) {
  const bool single = guard.key.size() == 1;
  const std::string key_list = Cat("[", Literals(guard.key), "]");
  std::string lines =
      Cat(Comment(Cat("GET /v1/lookup/", name, "/", single ? "KEY" : Join(guard.key, "/"))),
          "[guards.", name, "]\ntable = ", Literal(table), "\n");
  if (!guard.passed_over.empty()) lines += Comment(guard.passed_over);
  lines += Cat("key = ", single ? Literal(guard.key[0]) : key_list, "\n",
               KeyFormLines(guard.key_form), WhereLines(guard));
  if (!guard.other_columns.empty()) {
    lines += Comment("What a lookup returns. Add those of these that all clients may see:");
    lines += Comment(Literals(guard.other_columns));
  }
  return Cat(lines, "columns = ", key_list, "\n");
}

// Returns the config's lines for the same settings.
std::string SetTls(const ConnectOptions& options, Endpoint& endpoint) {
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

}  // namespace

Result<ConfigText> ConfigText::For(const ConnectOptions& options) {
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

  ConfigText config;
  config.endpoint_ = std::move(endpoint);
  config.settings_ = std::move(settings);
  config.drops_password_ = !in_url.empty() && (variable == nullptr || in_url != variable);
  return config;
}

std::string ConfigText::NewName(const std::string& table, const Suggestion& guard) {
  std::string name = GuardNameFor(table);
  const std::string by_key = GuardNameFor(Cat(table, "_by_", Join(guard.key, "_")));
  for (int number = 1; !names_.insert(name).second; ++number)
    name = number == 1 ? by_key : Cat(by_key.substr(0, kMaxGuardName - 8), "_", number);
  return name;
}

void ConfigText::AddGuard(const std::string& table, const Suggestion& guard,
                          std::span<const std::string> comments) {
  for (const std::string& blocker : guard.blockers) findings_.Block(blocker);
  guards_ += "\n";
  for (const std::string& comment : comments) guards_ += Comment(comment);
  guards_ += GuardLines(NewName(table, guard), table, guard);
}

void ConfigText::Print() const {
  if (drops_password_)
    std::cerr << "keysieve: the config leaves the password out; set DB_PASSWORD to it\n";
  for (const std::string& blocker : findings_.blockers) {
    const std::string text = "doctor and serve refuse this config for now: " + blocker;
    std::cerr << "keysieve: " << Printable(text) << '\n';
    std::cout << Comment(text);
  }
  std::cout << "[database]\n" << settings_ << "\n[listen]\nhttp = \"127.0.0.1:8080\"\n" << guards_;
}

}  // namespace keysieve

#include "app/config.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "app/config_section.h"
#include "app/database_url.h"
#include "app/units.h"
#include "base/text.h"

namespace keysieve {
namespace {

auto DurationBetween(std::string_view lowest, std::string_view highest) {
  return [=](std::string_view text) -> Result<Duration> {
    KS_ASSIGN(const Duration value, ParseDuration(text));
    if (value >= *ParseDuration(lowest) && value <= *ParseDuration(highest)) return value;
    return Error{Cat("expected a time from \"", lowest, "\" to \"", highest, "\"")};
  };
}

Result<std::string> NotEmpty(const std::string& text) {
  if (text.empty()) return Error{"must not be empty"};
  return text;
}

Result<std::string> ParseToken(const std::string& text) {
  if (Printable(text) == text && Trim(text) == text) return NotEmpty(text);
  return Error{"must have no control character, and no space at either end"};
}

Result<std::optional<std::chrono::minutes>> ParseRebuildAt(const std::string& text) {
  if (text == "never") return std::nullopt;
  KS_ASSIGN(const auto time, ParseTimeOfDay(text));
  return time;
}

void ReadDatabase(ConfigSection section, const std::filesystem::path& folder,
                  DatabaseConfig& database) {
  section.Require("url", "mysql://USER@HOST:3306/DATABASE");
  Endpoint& endpoint = database.endpoint;
  section.Read("url", endpoint,
               [&](std::string_view url) { return ParseDatabaseUrl(url, folder); });
  section.Read("password", endpoint.password);
  section.Read("tls_ca", endpoint.tls_ca, [&](const std::string& path) -> Result<std::string> {
    if (!std::ifstream(folder / path)) return Error{Cat("cannot read ", (folder / path).string())};
    return (folder / path).string();
  });
  endpoint.tls = !endpoint.tls_ca.empty();
  section.Read("tls", endpoint.tls);
  if (!endpoint.tls && !endpoint.tls_ca.empty())
    section.Reject("tls", "is false, but tls_ca is set");
  section.Read("allow_replica", endpoint.allow_replica);
  section.Choose("feed", database.follow_log, {{"log", true}, {"none", false}});
  section.Read("connections", database.connections, 1, 1024);
  section.Read("max_reads_per_second", database.max_reads_per_second, 1, 1'000'000'000);
  section.Read("timeout", endpoint.timeout, DurationBetween("10ms", "10m"));
  section.Read("fence_interval", database.fence_interval, DurationBetween("0s", "1s"));
}

void ReadListen(ConfigSection section, ListenConfig& listen) {
  bool allow_anonymous = false;
  section.Read("http", listen.http, Address::Parse);
  section.Read("resp", listen.resp, Address::Parse);
  section.Read("key_prefix", listen.key_prefix);
  section.Read("threads", listen.server.threads, 0, 1024);
  section.Read("idle_timeout", listen.server.idle_timeout, DurationBetween("1s", "365d"));
  section.Read("token", listen.tokens.user, ParseToken);
  section.Read("admin_token", listen.tokens.admin, ParseToken);
  section.Read("allow_anonymous", allow_anonymous);
  const bool resp_exposed = listen.resp && !listen.resp->IsLoopback();
  if ((resp_exposed || !listen.http.IsLoopback()) && listen.tokens.user.empty() &&
      !allow_anonymous) {
    section.Reject(resp_exposed ? "resp" : "http",
                   "other machines could read your rows; set listen.token, or set "
                   "listen.allow_anonymous = true");
  }
}

GuardOptions ReadGuard(ConfigSection section, const std::string& name, bool follow_log,
                       std::map<std::string, std::string>& filter_names) {
  GuardOptions guard{.name = name};
  section.Require("table", "TABLE");
  section.Require("key", "COLUMN");
  section.Read("table", guard.table.table, NotEmpty);
  section.Read("key", guard.table.key, NotEmpty);
  section.Read("columns", guard.table.columns);
  section.Choose("filter", guard.filter,
                 {{"blocked", FilterKind::kBlocked},
                  {"classic", FilterKind::kClassic},
                  {"none", std::nullopt}});
  section.Read("false_positive_rate", guard.false_positive_rate);
  if (const auto shape = PlanFilter(FilterKind::kClassic, 1, guard.false_positive_rate);
      !shape.ok()) {
    section.Reject("false_positive_rate", shape.error().message);
  }
  section.Read("ttl", guard.ttl, ParseDuration);
  section.Read("null_ttl", guard.null_ttl, ParseDuration);
  section.Choose("consistency", guard.consistency,
                 {{"strict", Consistency::kStrict}, {"bounded", Consistency::kBounded}});
  if (!follow_log) guard.consistency = Consistency::kNoFeed;
  section.Read("max_staleness", guard.max_staleness, DurationBetween("1ms", "1d"));
  section.Read("rebuild_at", guard.rebuild_at, ParseRebuildAt);
  section.Choose("malformed_keys", guard.reject_malformed_keys,
                 {{"pass", false}, {"reject", true}});
  section.Read("aliases", guard.aliases);
  for (const std::string& alias : guard.aliases) {
    if (filter_names.try_emplace(alias, name).first->second == name) continue;
    section.Reject("aliases",
                   Cat(Quote(alias, '"'), " already names the guard ", filter_names[alias]));
  }
  section.Read("routes", guard.routes);
  for (const std::string& route : guard.routes) {
    const auto pattern = PathPattern::Parse(route);
    if (!pattern.ok()) section.Reject("routes", pattern.error().message);
  }
  return guard;
}

bool IsGuardName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxGuardName &&
         std::ranges::all_of(name, IsGuardNameCharacter);
}

Result<std::string> ReadFile(const std::filesystem::path& file) {
  constexpr std::streamsize kMaxBytes = 1 << 20;
  std::string text(kMaxBytes + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), kMaxBytes + 1);
  if (stream.gcount() > kMaxBytes) {
    return Error{Cat(file.string(), " is over the limit of 1 MiB for a config")};
  }
  if (!stream.eof()) return Error{Cat("cannot read ", file.string(), ": ", ErrnoText(errno))};
  text.resize(stream.gcount());
  return text;
}

}  // namespace

bool IsGuardNameCharacter(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

Result<Config> ParseConfig(std::string_view text, const std::filesystem::path& file) {
  KS_ASSIGN(ConfigSection root, ConfigSection::Parse(text, file.string()));
  Config config;
  ReadDatabase(root.Child("database"), file.parent_path(), config.database);
  ReadListen(root.Child("listen"), config.listen);

  ConfigSection cache = root.Child("cache");
  cache.Read("memory", config.cache.row_bytes, ParseSize);
  cache.Read("null_memory", config.cache.null_bytes, ParseSize);

  ConfigSection guards = root.Child("guards");
  std::map<std::string, std::string> filter_names;
  for (const std::string& name : guards.Keys()) filter_names[name] = name;
  for (const std::string& name : guards.Keys()) {
    if (!IsGuardName(name))
      guards.Reject(name, "a guard's name is up to 64 letters, digits, _ and -");
    config.guards.push_back(
        ReadGuard(guards.Child(name), name, config.database.follow_log, filter_names));
  }
  if (config.guards.empty()) root.Reject("guards", "add a [guards.NAME] with a table and a key");
  KS_TRY(root.Finish());
  return config;
}

Result<Config> LoadConfig(const std::filesystem::path& file) {
  KS_ASSIGN(const std::string text, ReadFile(file));
  return ParseConfig(text, file);
}

Result<ListenConfig> LoadListenConfig(const std::filesystem::path& file) {
  KS_ASSIGN(const std::string text, ReadFile(file));
  KS_ASSIGN(ConfigSection root, ConfigSection::Parse(text, file.string()));
  ListenConfig listen;
  ReadListen(root.Child("listen"), listen);
  root.IgnoreOtherKeys();
  KS_TRY(root.Finish());
  return listen;
}

std::vector<TableSpec> Config::Tables() const {
  std::vector<TableSpec> tables(guards.size());
  std::ranges::transform(guards, tables.begin(), &GuardOptions::table);
  return tables;
}

}  // namespace keysieve

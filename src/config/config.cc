#include "config/config.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/text.h"
#include "config/database_url.h"
#include "config/guard_config.h"
#include "config/values.h"

namespace keysieve {
namespace {

Result<std::string> ParseToken(const std::string& text) {
  if (Printable(text) == text && Trim(text) == text) return NotEmpty(text);
  return Error{"must have no control character, and no space at either end"};
}

void ReadDatabase(ConfigSection section, const std::filesystem::path& folder,
                  DatabaseConfig& database) {
  section.Require("url", "mysql://USER@HOST:3306/DATABASE");
  Endpoint& endpoint = database.endpoint;
  section.Read("url", endpoint,
               [&](std::string_view url) { return ParseDatabaseUrl(url, folder); });
  section.Read("password", endpoint.password);
  section.Read("tls_ca", endpoint.tls_ca, ReadableFileIn(folder));
  endpoint.tls = !endpoint.tls_ca.empty();
  section.Read("tls", endpoint.tls);
  if (!endpoint.tls && !endpoint.tls_ca.empty())
    section.Reject("tls", "is false, but tls_ca is set");
  section.Read("allow_replica", endpoint.allow_replica);
  section.Choose("feed", database.follow_log, {{"log", true}, {"none", false}});
  section.Read("connections", database.connections, 1, 1024);
  section.Read("max_reads_per_second", database.max_reads_per_second, 1, 1'000'000'000);
  section.Read("max_scans", database.max_scans, 1, 64);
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

void ReadRedis(ConfigSection section, const std::filesystem::path& folder,
               redis::Options& options) {
  using redis::Mode;
  std::vector<std::string> nodes;
  section.Read("nodes", nodes);
  if (nodes.empty()) section.Reject("nodes", R"(expected a list such as ["127.0.0.1:6379"])");
  for (const std::string& node : nodes) {
    const Result<Address> address = Address::Parse(node);
    if (address.ok()) {
      options.nodes.push_back(*address);
    } else {
      section.Reject("nodes", R"(expected HOST:PORT, such as "127.0.0.1:6379", and not a URL)");
    }
  }
  section.Choose("mode", options.mode,
                 {{"standalone", Mode::kStandalone},
                  {"sentinel", Mode::kSentinel},
                  {"cluster", Mode::kCluster}});
  if (options.mode == Mode::kStandalone && nodes.size() > 1) {
    section.Reject("nodes", R"(several nodes need mode = "sentinel" or "cluster")");
  }
  section.Read("master", options.master, NotEmpty);
  if (options.mode == Mode::kSentinel) {
    section.Require("master", "NAME");
  } else if (section.Has("master")) {
    section.Reject("master", R"(needs mode = "sentinel")");
  }
  section.Read("username", options.login.username);
  section.Read("password", options.login.password);
  section.Read("sentinel_username", options.sentinel_login.username);
  section.Read("sentinel_password", options.sentinel_login.password);
  section.Read("database", options.database, 0, options.mode == Mode::kCluster ? 0 : 65'535);
  section.Read("timeout", options.timeout, DurationBetween("5ms", "1m"));

  TlsOptions& tls = options.tls;
  section.Read("tls_ca", tls.ca, ReadableFileIn(folder));
  section.Read("tls_cert", tls.cert, ReadableFileIn(folder));
  section.Read("tls_key", tls.key, ReadableFileIn(folder));
  if (!tls.key.empty()) section.Require("tls_cert", "FILE");
  const bool has_files = tls.enabled = !tls.ca.empty() || !tls.cert.empty();
  section.Read("tls", tls.enabled);
  if (has_files && !tls.enabled) section.Reject("tls", "is false, but tls_ca or tls_cert is set");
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

  if (ConfigSection redis = root.Child("redis"); root.Has("redis")) {
    ReadRedis(redis, file.parent_path(), config.redis.emplace());
  }
  root.Read("state_dir", config.state_dir, [&](const std::string& path) -> Result<std::string> {
    KS_TRY(NotEmpty(path));
    return (file.parent_path() / path).string();
  });
  ReadGuards(root.Child("guards"), file.parent_path(), config);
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

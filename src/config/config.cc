#include "config/config.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "config/guard_sections.h"
#include "config/values.h"

namespace keysieve {
namespace {

constexpr size_t kMostBytes = 1 << 20;

void ReadPassword(ConfigSection& section, const Password& password) {
  Password::Setting setting = password.setting();
  section.Read("password", setting.text);
  section.ReadPath("password_file", setting.file);
  if (!setting.text.empty() && section.Has("password_file"))
    section.Reject("password_file", "goes in place of password, and of a password in the URL");
  password.Set(std::move(setting));
}

void ReadCertificate(ConfigSection& section, std::string& cert, std::string& key, bool must_exist) {
  section.ReadPath("tls_cert", cert, must_exist);
  section.ReadPath("tls_key", key, must_exist);
  if (section.Has("tls_cert")) section.Require("tls_key", "key.pem");
  if (section.Has("tls_key")) section.Require("tls_cert", "cert.pem");
}

void ReadTls(ConfigSection& section, Endpoint& endpoint) {
  using enum TlsVerify;
  section.ReadPath("tls_ca", endpoint.tls_ca);
  section.Choose("tls_verify", endpoint.tls_verify,
                 {{"identity", kIdentity}, {"authority", kAuthority}, {"none", kNone}});
  ReadCertificate(section, endpoint.tls_cert, endpoint.tls_key, /*must_exist=*/true);
  const char* implied_by = nullptr;
  for (const char* key : {"tls_cert", "tls_verify", "tls_ca"}) {
    if (section.Has(key)) implied_by = key;
  }
  endpoint.tls = implied_by != nullptr;
  section.Read("tls", endpoint.tls);
  if (implied_by != nullptr && !endpoint.tls)
    section.Reject("tls", Cat("is false, but ", implied_by, " is set"));
  if (const Status usable = CheckTls(endpoint); !usable.ok())
    section.Reject(section.Has("tls_verify") ? "tls_verify" : "tls", usable.error().message);
}

auto ListenerIn(const std::filesystem::path& folder) {
  return [folder](std::string_view text) -> Result<Address> {
    constexpr std::string_view kUnix = "unix:";
    constexpr size_t kLongestPath = 107;
    const auto address = Address::Parse(text);
    if (address.ok()) return *address;
    if (!text.starts_with(kUnix) || text == kUnix)
      return Error{address.error().message + ", or unix:PATH"};
    const std::string path = (folder / text.substr(kUnix.size())).lexically_normal();
    if (path.size() <= kLongestPath) return Address{.path = path};
    return Error{Cat("a socket's path can have ", kLongestPath, " bytes, and ", path, " has more")};
  };
}

void ReadDatabase(ConfigSection section, const std::filesystem::path& folder,
                  DatabaseConfig& database) {
  section.Require("url", "mysql://USER@HOST:3306/DATABASE");
  Endpoint& endpoint = database.endpoint;
  section.Read("url", endpoint,
               [&](std::string_view url) { return ParseDatabaseUrl(url, folder); });
  ReadPassword(section, endpoint.password);
  ReadTls(section, endpoint);
  section.Read("allow_replica", endpoint.allow_replica);
  section.Read("manage_publication", endpoint.manage_publication);
  if (endpoint.manage_publication && endpoint.kind != DatabaseKind::kPostgres)
    section.Reject("manage_publication", "is for PostgreSQL; remove it");
  section.Choose("feed", database.follow_log, {{"log", true}, {"none", false}});
  section.Read("connections", database.connections, 1, 1024);
  section.Read("max_reads_per_second", database.max_reads_per_second, 1, 1'000'000'000);
  section.Read("max_scans", database.max_scans, 1, 64);
  section.Read("timeout", endpoint.timeout, DurationBetween("10ms", "10m"));
  section.Read("fence_interval", database.fence_interval, DurationBetween("0s", "1s"));
  section.Read("max_fence_wait", database.max_fence_wait, DurationBetween("0s", "1s"));
  if (section.Has("max_fence_wait") && database.max_fence_wait < database.fence_interval) {
    section.Reject("max_fence_wait", "is less than fence_interval");
  }
}

void ReadDatabases(ConfigSection& root, const std::filesystem::path& folder, Config& config) {
  ConfigSection named = root.Child("databases");
  if (root.Has("database") || named.Keys().empty())
    ReadDatabase(root.Child("database"), folder, config.databases[kDefaultDatabase]);
  for (const std::string& name : named.Keys()) {
    if (!IsName(name)) named.Reject(name, "a database's name is up to 64 letters, digits, _ and -");
    if (config.databases.contains(name))
      named.Reject(name, "that is the name of [database]; remove one of them");
    ReadDatabase(named.Child(name), folder, config.databases[name]);
  }
}

// A client of the daemon need not be able to read its TLS files.
void ReadListen(ConfigSection section, const std::filesystem::path& folder, ListenConfig& listen,
                bool for_client) {
  bool allow_anonymous = false;
  section.Read("http", listen.http, ListenerIn(folder));
  section.Read("resp", listen.resp, ListenerIn(folder));
  ReadCertificate(section, listen.tls_cert, listen.tls_key, /*must_exist=*/!for_client);
  section.Read("key_prefix", listen.key_prefix);
  section.Read("threads", listen.server.threads, 0, 1024);
  section.Read("idle_timeout", listen.server.idle_timeout, DurationBetween("1s", "365d"));
  section.Read("max_buffered", listen.server.max_buffered, ParseSize);
  if (listen.server.max_buffered < 1 << 20)
    section.Reject("max_buffered", R"(expected at least "1MB")");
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

void ReadRedis(ConfigSection section, redis::Options& options) {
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
  section.ReadPath("tls_ca", tls.ca);
  section.ReadPath("tls_cert", tls.cert);
  section.ReadPath("tls_key", tls.key);
  if (!tls.key.empty()) section.Require("tls_cert", "FILE");
  const bool has_files = tls.enabled = !tls.ca.empty() || !tls.cert.empty();
  section.Read("tls", tls.enabled);
  if (has_files && !tls.enabled) section.Reject("tls", "is false, but tls_ca or tls_cert is set");
}

}  // namespace

bool IsGuardNameCharacter(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

bool IsName(const std::string& name) {
  return !name.empty() && name.size() <= kMaxGuardName &&
         std::ranges::all_of(name, IsGuardNameCharacter);
}

Status CheckTls(const Endpoint& endpoint) {
  if (endpoint.tls && !endpoint.socket.empty()) return Error{"a Unix socket takes no TLS"};
  if (endpoint.tls_verify == TlsVerify::kAuthority && endpoint.tls_ca.empty())
    return Error{
        R"("authority" needs tls_ca, since anyone can get a certificate from a public one)"};
  if (endpoint.tls_verify == TlsVerify::kNone && !endpoint.tls_ca.empty())
    return Error{R"("none" would not use tls_ca; remove one of them)"};
  return {};
}

Result<Config> ParseConfig(std::string_view text, const std::filesystem::path& file,
                           std::vector<std::string>* unchecked) {
  KS_ASSIGN(ConfigSection root, ConfigSection::Parse(text, file.string(), unchecked));
  Config config;
  ReadDatabases(root, file.parent_path(), config);
  ReadListen(root.Child("listen"), file.parent_path(), config.listen, /*for_client=*/false);

  ConfigSection log = root.Child("log");
  log.Choose("format", config.log.json, {{"text", false}, {"json", true}});
  log.Choose(
      "level", config.log.level,
      {{"info", LogLevel::kInfo}, {"warning", LogLevel::kWarning}, {"error", LogLevel::kError}});

  ConfigSection cache = root.Child("cache");
  cache.Read("memory", config.cache.row_bytes, ParseSize);
  cache.Read("null_memory", config.cache.null_bytes, ParseSize);

  if (ConfigSection redis = root.Child("redis"); root.Has("redis")) {
    ReadRedis(redis, config.redis.emplace());
  }
  root.ReadPath("state_dir", config.state_dir, /*must_exist=*/false);
  ReadGuards(root.Child("guards"), file.parent_path(), config);
  if (config.guards.empty()) root.Reject("guards", "add a [guards.NAME] with a table and a key");
  KS_TRY(root.Finish());
  return config;
}

Result<Config> LoadConfig(const std::filesystem::path& file, std::vector<std::string>* unchecked) {
  KS_ASSIGN(const std::string text, ReadSmallFile(file, kMostBytes));
  return ParseConfig(text, file, unchecked);
}

Result<ListenConfig> LoadListenConfig(const std::filesystem::path& file) {
  KS_ASSIGN(const std::string text, ReadSmallFile(file, kMostBytes));
  KS_ASSIGN(ConfigSection root, ConfigSection::Parse(text, file.string()));
  ListenConfig listen;
  ReadListen(root.Child("listen"), file.parent_path(), listen, /*for_client=*/true);
  root.IgnoreOtherKeys();
  KS_TRY(root.Finish());
  return listen;
}

}  // namespace keysieve

#include "daemon/daemon.h"

#include <algorithm>

#include "base/event.h"
#include "base/text.h"
#include "server/catalog.h"

namespace keysieve {
namespace {

// The most that all but the clients may have open.
size_t DescriptorsFor(const Config& config) {
  constexpr size_t kOfAConnection = 3;      // SQLite's files.
  constexpr size_t kOtherConnections = 10;  // For the feed, reloads and snapshots.
  constexpr size_t kOfRedis = 64;
  constexpr size_t kOthers = 32;
  size_t mirrors = 0;
  for (const GuardOptions& guard : config.guards) mirrors += guard.mirrors.size();
  size_t connections = 0;
  for (const auto& [name, database] : config.databases)
    connections += database.connections + database.max_scans + kOtherConnections;
  return kOfAConnection * connections + (config.redis ? kOfRedis : 0) + mirrors + kOthers;
}

Result<TlsIdentity> IdentityOf(const ListenConfig& listen) {
  if (listen.tls_cert.empty()) return TlsIdentity();
  return LoadTlsIdentity(listen.tls_cert, listen.tls_key);
}

}  // namespace

Daemon::Daemon(const Config& config, bool wait)
    : started_with_(config),
      wait_(wait),
      server_(config.listen.server),
      memory_{SieveCache(config.cache.row_bytes),
              SieveCache(config.cache.null_bytes, SieveCache::Usually::kMissed)} {}

Result<std::unique_ptr<Daemon>> Daemon::Start(const Config& config, bool wait) {
  std::unique_ptr<Daemon> daemon(new Daemon(config, wait));
  // The port comes first, so that a second start by mistake does not touch the database. All is
  // checked next, so that a start which fails leaves nothing behind in it.
  KS_TRY(daemon->Listen());
  KS_ASSIGN(const auto checked, daemon->Check(config));
  if (config.redis) {
    KS_ASSIGN(daemon->redis_, RedisServices::Start(*config.redis));
  }
  const auto follows_log = [](const auto& entry) { return entry.second.follow_log; };
  const std::string& state_dir = config.state_dir;
  std::error_code error;
  if (!state_dir.empty() && std::ranges::any_of(config.databases, follows_log))
    std::filesystem::create_directories(state_dir, error);
  if (error) return Error{Cat("cannot make state_dir ", state_dir, ": ", error.message())};

  daemon->service_.reset(new Service{{nullptr}, daemon->memory_, daemon->server_});
  daemon->service_->http_on_socket = !daemon->started_with_.listen.http.path.empty();
  daemon->guards_.emplace(
      RunningGuard::Services{daemon->databases_, daemon->memory_, daemon->redis_.get(), state_dir});
  KS_TRY(daemon->SetGuards(config, checked, nullptr));
  daemon->historian_ = std::jthread(std::bind_front(&Daemon::KeepHistory, daemon.get()));
  daemon->server_.Start();
  return daemon;
}

Status Daemon::Listen() {
  const ListenConfig& listen = started_with_.listen;
  const auto new_http = [this](Peer& peer) { return NewHttpSession(service(), peer); };
  const auto new_resp = [this](Peer& peer) { return NewRespSession(service(), peer); };
  KS_ASSIGN(TlsIdentity identity, IdentityOf(listen));
  server_.SetTls(std::move(identity));
  KS_ASSIGN(http_, server_.Listen(listen.http, new_http));
  if (!listen.resp) return {};
  KS_ASSIGN(resp_, server_.Listen(*listen.resp, new_resp));
  return {};
}

// A guard that goes on as it is needs none, so a database that is down stops only the changes to
// its guards.
Result<std::set<std::string>> Daemon::Check(const Config& config) {
  databases_.Take(config);
  std::vector<GuardOptions> guards = config.guards;
  std::erase_if(guards, [this](const GuardOptions& guard) {
    return guards_ ? guards_->Runs(guard) || (wait_ && !guards_->Serves(guard.name)) : wait_;
  });
  KS_TRY(databases_.Check(config, guards));
  std::set<std::string> names;
  for (const GuardOptions& guard : guards) names.insert(guard.name);
  return names;
}

void Daemon::KeepHistory(const std::stop_token& stop) {
  for (Event never; !stop.stop_requested(); never.Wait(std::chrono::seconds(1), stop))
    service_->history.Record(*service_, SystemClock().Now());
}

Status Daemon::SetGuards(const Config& config, const std::set<std::string>& checked,
                         const std::function<bool()>& keep_waiting) {
  server_.KeepDescriptors(DescriptorsFor(config));
  databases_.Open();
  return guards_->Set(config.guards, checked, keep_waiting, [&](GuardMap guards) {
    databases_.Keep(config.guards);
    service_->catalog.Set(std::make_shared<const Catalog>(
        std::move(guards), config.listen.tokens, config.listen.key_prefix, databases_.served()));
    service_->uncovered.Forget();
  });
}

Status Daemon::Reload(const Result<Config>& config, const std::function<bool()>& keep_waiting) {
  Status status = config.ok() ? Change(*config, keep_waiting) : config.status();
  auto error = std::make_shared<std::optional<std::string>>();
  if (!status.ok()) *error = status.error().message;
  service_->reload_error.Set(error);
  return status;
}

Status Daemon::Change(const Config& config, const std::function<bool()>& keep_waiting) {
  KS_TRY(databases_.RequireUnchanged(config));
  const Config& old = started_with_;
  const ListenConfig& listen = config.listen;
  for (const auto& [same, what] : {
           std::pair(config.cache == old.cache, "[cache]"),
           std::pair(config.redis == old.redis, "[redis]"),
           std::pair(listen.tls_cert.empty() == old.listen.tls_cert.empty(),
                     "whether [listen] has TLS"),
           std::pair(config.state_dir == old.state_dir, "state_dir"),
           std::pair(listen.http == old.listen.http && listen.resp == old.listen.resp &&
                         listen.server == old.listen.server,
                     "the addresses, threads, max_buffered or idle_timeout of [listen]"),
       }) {
    if (!same) return Error{Cat("a change to ", what, " needs a restart")};
  }
  KS_ASSIGN(TlsIdentity identity, IdentityOf(listen));
  const auto checked = Check(config);
  Status status = checked.ok() ? SetGuards(config, *checked, keep_waiting) : checked.status();
  status.ok() ? server_.SetTls(std::move(identity)) : databases_.Undo();
  return status;
}

Daemon::~Daemon() {
  historian_ = {};
  Duration timeout{0};
  for (const auto& [name, database] : started_with_.databases)
    timeout = std::max(timeout, database.endpoint.timeout);
  server_.Stop(3 * timeout);
  if (guards_) guards_->Stop();
  databases_.StopThreads();
}

}  // namespace keysieve

#include "daemon/daemon.h"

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
  return kOfAConnection *
             (config.database.connections + config.database.max_scans + kOtherConnections) +
         (config.redis ? kOfRedis : 0) + mirrors + kOthers;
}

}  // namespace

Daemon::Daemon(const Config& config)
    : started_with_(config),
      server_(config.listen.server),
      memory_{SieveCache(config.cache.row_bytes),
              SieveCache(config.cache.null_bytes, SieveCache::Usually::kMissed)} {}

Result<std::unique_ptr<Daemon>> Daemon::Start(const Config& config) {
  std::unique_ptr<Daemon> daemon(new Daemon(config));
  DatabaseRuntime& database = daemon->database_;
  // The port comes first, so that a second start by mistake does not touch the database. All is
  // checked next, so that a start which fails leaves nothing behind in it.
  KS_TRY(daemon->Listen());
  KS_TRY(database.CheckTables(config.Tables()));
  if (config.redis) {
    KS_ASSIGN(daemon->redis_, RedisServices::Start(*config.redis));
  }
  // Without a feed, nothing tells how old a snapshot is.
  const std::string state_dir = config.database.follow_log ? config.state_dir : "";
  std::error_code error;
  if (!state_dir.empty()) std::filesystem::create_directories(state_dir, error);
  if (error) return Error{Cat("cannot make state_dir ", state_dir, ": ", error.message())};

  database.OpenFeed();
  RedisServices* const redis = daemon->redis_.get();
  const GuardContext context = database.Context(daemon->memory_, redis ? &redis->rows() : nullptr);
  daemon->service_.reset(new Service{{nullptr}, context, daemon->server_});
  daemon->guards_.emplace(RunningGuard::Services{database, context, redis, state_dir});
  KS_TRY(daemon->SetGuards(config, nullptr));
  database.StartFences();
  daemon->server_.Start();
  return daemon;
}

Status Daemon::Listen() {
  const ListenConfig& listen = started_with_.listen;
  const auto new_http = [this](Peer& peer) { return NewHttpSession(service(), peer); };
  const auto new_resp = [this](Peer& peer) { return NewRespSession(service(), peer); };
  KS_ASSIGN(http_, server_.Listen(listen.http, new_http));
  if (!listen.resp) return {};
  KS_ASSIGN(resp_, server_.Listen(*listen.resp, new_resp));
  return {};
}

Status Daemon::SetGuards(const Config& config, const std::function<bool()>& keep_waiting) {
  server_.KeepDescriptors(DescriptorsFor(config));
  return guards_->Set(config.guards, keep_waiting, [&](GuardMap guards) {
    service_->catalog.Set(std::make_shared<const Catalog>(std::move(guards), config.listen.tokens,
                                                          config.listen.key_prefix));
  });
}

Status Daemon::Reload(const Config& config, const std::function<bool()>& keep_waiting) {
  const Config& old = started_with_;
  const ListenConfig& listen = config.listen;
  for (const auto& [same, what] : {
           std::pair(config.database == old.database, "[database]"),
           std::pair(config.cache == old.cache, "[cache]"),
           std::pair(config.redis == old.redis, "[redis]"),
           std::pair(config.state_dir == old.state_dir, "state_dir"),
           std::pair(listen.http == old.listen.http && listen.resp == old.listen.resp &&
                         listen.server == old.listen.server,
                     "the addresses, threads, max_buffered or idle_timeout of [listen]"),
       }) {
    if (!same) return Error{Cat("a change to ", what, " needs a restart")};
  }
  KS_TRY(database_.CheckTables(config.Tables()));
  return SetGuards(config, keep_waiting);
}

Daemon::~Daemon() {
  server_.Stop(3 * started_with_.database.endpoint.timeout);
  if (guards_) guards_->Stop();
  database_.StopReaders();
}

}  // namespace keysieve

#include "daemon/daemon.h"

#include "base/text.h"
#include "server/http_session.h"
#include "server/resp_session.h"

namespace keysieve {

Result<std::unique_ptr<Daemon>> Daemon::Start(const Config& config) {
  std::unique_ptr<Daemon> daemon(new Daemon(config));
  // The port comes first, so that a second start by mistake does not touch the database.
  const auto new_http = [&self = *daemon](Peer& peer) {
    return NewHttpSession(self.service(), peer);
  };
  KS_ASSIGN(daemon->http_, daemon->server_.Listen(config.listen.http, new_http));
  if (config.listen.resp) {
    const auto new_resp = [&self = *daemon](Peer& peer) {
      return NewRespSession(self.service(), peer);
    };
    KS_ASSIGN(daemon->resp_, daemon->server_.Listen(*config.listen.resp, new_resp));
  }
  KS_ASSIGN(daemon->engine_, Engine::Start(config));
  auto catalog = std::make_shared<const Catalog>(daemon->engine_->guards(), config.listen.tokens,
                                                 config.listen.key_prefix);
  daemon->service_.reset(
      new Service{std::move(catalog), daemon->engine_->context(), daemon->server_});
  daemon->server_.Start();
  return daemon;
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
                     "the addresses, threads or idle_timeout of [listen]"),
       }) {
    if (!same) return Error{Cat("a change to ", what, " needs a restart")};
  }
  return engine_->SetGuards(config, keep_waiting, [&](GuardMap guards) {
    service_->catalog.Set(
        std::make_shared<const Catalog>(std::move(guards), listen.tokens, listen.key_prefix));
  });
}

Daemon::~Daemon() { server_.Stop(3 * started_with_.database.endpoint.timeout); }

}  // namespace keysieve

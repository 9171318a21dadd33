#include "app/daemon.h"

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

Daemon::~Daemon() { server_.Stop(grace_); }

}  // namespace keysieve

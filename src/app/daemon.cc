#include "app/daemon.h"

#include "server/http_session.h"

namespace keysieve {

Result<std::unique_ptr<Daemon>> Daemon::Start(const Config& config) {
  std::unique_ptr<Daemon> daemon(new Daemon(config));
  // The port comes first, so that a second start by mistake does not touch the database.
  const auto new_http = [&self = *daemon](Peer& peer) {
    return NewHttpSession(self.service(), peer);
  };
  KS_ASSIGN(daemon->http_, daemon->server_.Listen(config.listen.http, new_http));
  KS_ASSIGN(daemon->engine_, Engine::Start(config));
  daemon->service_ =
      std::make_unique<Service>(Service{daemon->engine_->guards(), daemon->engine_->context(),
                                        config.listen.tokens, daemon->server_});
  daemon->server_.Start();
  return daemon;
}

Daemon::~Daemon() { server_.Stop(grace_); }

}  // namespace keysieve

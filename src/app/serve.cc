#include "app/serve.h"

#include "app/daemon.h"
#include "base/log.h"
#include "base/text.h"

namespace keysieve {

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, as on a full disk.
}

bool StopSignals::Wait(Duration timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), (timeout - seconds).count()};
  came_ = came_ || sigtimedwait(&signals_, nullptr, &limit) > 0;
  return came_;
}

Status Serve(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  StopSignals stop;
  KS_ASSIGN(const auto daemon, Daemon::Start(config));
  if (daemon->resp()) LogInfo(Cat("listening on redis://", daemon->resp()->ToString()));
  LogInfo(Cat("listening on http://", daemon->http().ToString()));
  while (!stop.Wait(std::chrono::hours(1))) {
  }
  LogInfo("stopping");
  return {};
}

}  // namespace keysieve

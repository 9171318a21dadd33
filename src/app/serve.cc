#include "app/serve.h"

#include "app/daemon.h"
#include "base/log.h"
#include "base/text.h"

namespace keysieve {

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  sigaddset(&signals_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, as on a full disk.
}

bool StopSignals::Wait(Duration timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), (timeout - seconds).count()};
  const int signal = came_ ? 0 : sigtimedwait(&signals_, nullptr, &limit);
  hung_up_ |= signal == SIGHUP;
  came_ |= signal == SIGINT || signal == SIGTERM;
  return came_;
}

Status Serve(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  StopSignals stop;
  KS_ASSIGN(const auto daemon, Daemon::Start(config));
  if (daemon->resp()) LogInfo(Cat("listening on redis://", daemon->resp()->ToString()));
  LogInfo(Cat("listening on http://", daemon->http().ToString()));
  while (!stop.Wait(std::chrono::seconds(1))) {
    if (!stop.TakeHangUp()) continue;
    LogInfo("reloading " + config_file);
    const auto next = LoadConfig(config_file);
    const auto keep_waiting = [&stop] { return !stop.Wait(std::chrono::milliseconds(10)); };
    const Status reloaded = next.ok() ? daemon->Reload(*next, keep_waiting) : next.status();
    reloaded.ok() ? LogInfo("reloaded " + config_file)
                  : LogError("the running config stays: " + reloaded.error().message);
  }
  LogInfo("stopping");
  return {};
}

}  // namespace keysieve

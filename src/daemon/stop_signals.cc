#include "daemon/stop_signals.h"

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

}  // namespace keysieve

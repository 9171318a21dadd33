#include "cli/commands.h"

#include <malloc.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/stop_signals.h"

namespace keysieve {

Status Serve(const std::string& config_file) {
  KS_ASSIGN(const Config config, LoadConfig(config_file));
  // Large buffers go back to the system when they are freed. Left to itself, glibc would keep them.
  mallopt(M_MMAP_THRESHOLD, 512 << 10);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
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

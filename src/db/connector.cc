#include "db/connector.h"

#include "base/event.h"
#include "base/log.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using Owned = ServerPool::Owned;

constexpr Duration kLongestIdle = 5s;
constexpr Duration kBetweenLooks = 1500ms;

}  // namespace

ServerShare::ServerShare(Endpoint endpoint, int votes, bool takes_any_server)
    : HomeServer(std::move(endpoint), votes, takes_any_server),
      admission_(SystemClock(), this->endpoint().timeout / 2),
      pool_(this->endpoint().timeout / 2) {}

void ServerShare::LeaveRoom() {
  if (!leaves_room_.exchange(true))
    tender_ = std::jthread(std::bind_front(&ServerShare::Tend, this));
}

Result<Owned> ServerShare::Open(Need need, const std::function<Result<Owned>()>& dial) {
  for (;;) {
    Result<Owned> connection = TryOpen(need, dial);
    const auto wait = connection.ok() ? std::nullopt : admission_.WorthWaiting(need);
    if (!wait) return connection;
    pool_.Shrink();
    std::this_thread::sleep_for(*wait);
  }
}

Result<Owned> ServerShare::TakeFromPool(const std::function<Result<Owned>()>& dial) {
  return pool_.Take([this, &dial](ServerPool::Opening opening) {
    if (opening == ServerPool::Opening::kReplacement) return dial();
    if (opening == ServerPool::Opening::kFirst) return Open(Need::kBasic, dial);
    return TryOpen(Need::kSpare, dial);
  });
}

Result<Owned> ServerShare::TryOpen(Need need, const std::function<Result<Owned>()>& dial) {
  if (!leaves_room_) return dial();
  KS_TRY(admission_.MayTry(need));
  Result<Owned> connection = dial();
  if (!connection.ok()) {  // The server itself may have refused it.
    if (need == Need::kSpare) admission_.Refused(need, connection.error());
    return connection;
  }
  const Result<Limits> limits = (*connection)->ReadLimits();
  if (!limits.ok() && (*connection)->broken()) return limits.error();
  const Status kept = admission_.MayKeep(need, limits.ok() ? *limits : Limits());
  if (kept.ok()) return connection;
  if (const TimePoint now = SystemClock().Now(); now >= warn_at_.load()) {
    warn_at_ = now + 10min;
    LogWarning((need == Need::kSpare ? "reads wait for each other, as " : "") +
               kept.error().message);
  }
  return kept.error();
}

void ServerShare::Tend(const std::stop_token& stop) {
  bool was_busy = false;  // A single burst is over before a look could matter.
  for (Event never; never.Wait(Jittered(kBetweenLooks), stop), !stop.stop_requested();) {
    pool_.CloseIdleSince(SystemClock().Now() - kLongestIdle);
    const bool refused = admission_.TakeRefused();
    const bool busy = pool_.TakeOverlapped();
    if ((std::exchange(was_busy, busy) && busy) || refused) Look();
  }
}

void ServerShare::Look() {
  Result<Owned> connection = pool_.Take(nullptr);
  if (!connection.ok()) return;
  const Result<Limits> limits = (*connection)->ReadLimits();
  pool_.GiveBack(std::move(*connection));
  if (!limits.ok()) return;
  admission_.Saw(*limits, 2 * kBetweenLooks);
  if (!RequireRoom(*limits, Need::kBasic, 1).ok()) pool_.Shrink();
}

}  // namespace keysieve

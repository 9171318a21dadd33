#include "db/admission.h"

#include <utility>

#include "base/random.h"

namespace keysieve {

Duration Jittered(Duration pause) {
  return std::chrono::duration_cast<Duration>(pause * (0.75 + RandomFraction() / 2));
}

Status Admission::MayTry(Need need) {
  const MutexLock lock(mutex_);
  const Pause& pause = PauseOf(need);
  if (clock_.Now() >= pause.until) return {};
  refused_ |= need != Need::kStream;  // A feed looks for itself.
  return pause.why;
}

Status Admission::MayKeep(Need need, const Limits& limits) {
  Status room = RequireRoom(limits, need, 0);
  if (!room.ok()) Refused(need, room.error());
  const MutexLock lock(mutex_);
  if (room.ok()) PauseOf(need).length.Reset();
  if (room.ok() || need == Need::kBasic) Foresee(Need::kSpare, limits, std::chrono::seconds(1));
  return room;
}

void Admission::Refused(Need need, const Error& why) {
  const MutexLock lock(mutex_);
  const TimePoint now = clock_.Now();
  Pause& pause = PauseOf(need);
  if (pause.length.last() == Duration::zero()) pause.patient_until = now + patience_;
  pause.why = why;
  pause.until = now + Jittered(pause.length.Next());
  refused_ = true;
}

std::optional<Duration> Admission::WorthWaiting(Need need) const {
  const MutexLock lock(mutex_);
  const TimePoint now = clock_.Now();
  const Pause& pause = pauses_[static_cast<size_t>(need)];
  if (now >= pause.until || pause.until > pause.patient_until) return std::nullopt;
  return pause.until - now;
}

bool Admission::TakeRefused() {
  const MutexLock lock(mutex_);
  return std::exchange(refused_, false);
}

void Admission::Saw(const Limits& limits, Duration pause) {
  if (limits.empty()) return;
  const MutexLock lock(mutex_);
  for (const Need need : {Need::kSpare, Need::kBasic}) {
    // The first refusals may be due to connections that were only being tried or closed.
    if (clock_.Now() >= PauseOf(need).patient_until) Foresee(need, limits, pause);
  }
}

void Admission::Foresee(Need need, const Limits& limits, Duration pause) {
  const Status room = RequireRoom(limits, need, 1);
  PauseOf(need).until = room.ok() ? TimePoint::min() : clock_.Now() + Jittered(pause);
  if (!room.ok()) PauseOf(need).why = room.error();
}

}  // namespace keysieve

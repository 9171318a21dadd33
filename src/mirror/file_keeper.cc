#include "mirror/file_keeper.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "base/event.h"
#include "base/log.h"
#include "base/text.h"

namespace keysieve {

using namespace std::chrono_literals;

FileKeeper::FileKeeper(Guard& guard, size_t index)
    : guard_(guard), index_(index), path_(guard.options().mirrors[index].name) {
  guard_.trust().Listen(*this);
  copier_ = std::jthread([this](const std::stop_token& stop) { KeepCopying(stop); });
  renewer_ = std::jthread([this](const std::stop_token& stop) {
    const Duration pause = std::min<Duration>(guard_.options().max_staleness / 10, 50ms);
    for (Event never; !stop.stop_requested(); never.Wait(pause, stop)) Renew();
  });
}

// The lease ends before the changes do.
FileKeeper::~FileKeeper() {
  copier_ = {};
  renewer_ = {};
  if (live_.file) live_.file->Lease({});
  guard_.trust().Unlisten(*this);
}

void FileKeeper::OnChanges(std::span<const Change> changes) {
  const std::lock_guard lock(mutex_);
  for (const Copy* copy : {&live_, &next_}) {
    if (copy->file) copy->file->generation().Apply(changes);
  }
}

// As in a lookup, the fence is read before the view.
void FileKeeper::Renew() {
  const TimePoint passed_at =
      std::min(guard_.context().fence.passed_at(), guard_.context().clock.Now());
  const auto view = guard_.trust().view();
  const std::lock_guard lock(mutex_);
  if (!live_.file) return;
  const bool whole = !guard_.shadow() && view->complete() && view->gaps == live_.gaps &&
                     view->source == live_.source && !view->generation->bypassed() &&
                     !live_.file->generation().bypassed();
  live_.file->Lease(whole && passed_at > TimePoint() ? passed_at + guard_.options().max_staleness
                                                     : TimePoint());
}

void FileKeeper::KeepCopying(const std::stop_token& stop) {
  using State = MirrorReport::State;
  MirrorReport report{.state = State::kBuilding};
  for (Event never; !stop.stop_requested(); never.Wait(report.problem ? 1000ms : 20ms, stop)) {
    const auto view = guard_.trust().view();
    std::error_code absent;
    Status copied;
    if (view->complete() &&
        (view->builds != live_.builds || !std::filesystem::exists(path_, absent))) {
      copied = CopyFilter(*view);
      report.builds += copied.ok() ? 1 : 0;
      const std::lock_guard lock(mutex_);
      next_ = {};
      // The guard's build may have found rows that were hidden from the log.
      if (!copied.ok() && live_.file) std::exchange(live_, {}).file->Lease({});
    }
    if (!copied.ok() && report.problem != copied.error().message) {
      LogWarning(Cat("mirror ", path_, ": ", copied.error().message));
    }
    report.problem = copied.ok() ? std::nullopt : std::optional(copied.error().message);
    report.state = !copied.ok()       ? State::kFailing
                   : view->complete() ? State::kFresh
                                      : State::kBuilding;
    guard_.ReportMirror(index_, report);
  }
}

// A second writer would hand the readers another table's filter.
Status FileKeeper::Claim() {
  if (claim_ && claim_->Current()) return {};
  KS_ASSIGN(File lock, File::Open(path_ + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW));
  if (flock(lock.fd(), LOCK_EX | LOCK_NB) != 0)
    return Error{"another guard or daemon writes that path"};
  claim_.emplace(std::move(lock));
  return {};
}

// A change reaches the guard's filter before it reaches us. So it is either in the bits that are
// merged, or comes to the new file by OnChanges().
Status FileKeeper::CopyFilter(const View& view) {
  const Filter* filter = view.generation->filter().get();
  if (filter == nullptr || view.generation->bypassed())
    return Error{"the guard has no filter in use"};
  KS_TRY(MirrorFile::CheckReplaceable(path_));
  KS_TRY(Claim());
  KS_ASSIGN(Replacement replacement, Replacement::Begin(path_));
  KS_ASSIGN(const auto file, MirrorFile::Create(replacement.file(), *filter, view.source->codec()));
  std::unique_lock lock(mutex_);
  next_ = {file, view.source, view.builds, view.gaps};
  lock.unlock();
  // After a newer build, the filter that we copy no longer gets the changes.
  if (guard_.trust().view()->builds != view.builds) return {};
  file->generation().filter()->Merge(*filter);
  KS_TRY(replacement.Commit());

  lock.lock();
  const Copy old = std::exchange(live_, std::exchange(next_, {}));
  lock.unlock();
  Renew();
  if (old.file) old.file->Lease({});  // Which sends its readers to the new one.
  return {};
}

}  // namespace keysieve

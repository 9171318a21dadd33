#include "mirror/file_keeper.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

using namespace std::chrono_literals;

FileKeeper::FileKeeper(Guard& guard, std::string path, Scheduler& scheduler)
    : guard_(guard),
      path_(std::move(path)),
      copier_(scheduler, Lane::kSlow, [this](auto&&...) { return CopyIfDue(); }),
      renewer_(scheduler, Lane::kQuick, [this](auto&&...) { return Renew(); }) {
  guard_.trust().Listen(*this);
  copier_.Start();
  renewer_.Start();
}

// The lease ends before the changes do.
FileKeeper::~FileKeeper() {
  copier_.Stop();
  renewer_.Stop();
  if (live_.file) live_.file->Lease({});
  guard_.trust().Unlisten(*this);
}

MirrorReport FileKeeper::report() const {
  const MutexLock lock(mutex_);
  return report_;
}

void FileKeeper::OnChanges(std::span<const Change> changes) {
  const MutexLock lock(mutex_);
  for (const Copy* copy : {&live_, &next_}) {
    if (copy->file) copy->file->generation().Apply(changes);
  }
}

// A reader is a bounded check that cannot wait for a fence. So the lease ends when such a check
// could no longer say "absent".
NextRun FileKeeper::Renew() {
  const Duration staleness = guard_.options().max_staleness;
  const TimePoint now = guard_.context().clock.Now();
  auto [evidence, view] = guard_.Observe();
  const MutexLock lock(mutex_);
  if (live_.file) {
    evidence.complete &= view->gaps == live_.gaps && view->source == live_.source;
    const bool rejects = Decide(evidence, now - staleness) == Verdict::kAbsent &&
                         !view->generation->bypassed() && !live_.file->generation().bypassed();
    live_.file->Lease(rejects ? std::min(evidence.current_to, now) + staleness : TimePoint());
  }
  return NextRun::Every(std::min<Duration>(staleness / 10, 50ms));
}

NextRun FileKeeper::CopyIfDue() {
  using State = MirrorReport::State;
  const auto view = guard_.trust().view();
  std::error_code absent;
  const bool missing = !std::filesystem::exists(path_, absent);
  MutexLock lock(mutex_);
  Status copied;
  if (view->complete() &&
      (view->builds != live_.builds || missing || view->generation->load() > live_.capacity)) {
    lock.unlock();
    copied = CopyFilter(*view);
    if (!copied.ok() && report().problem != copied.error().message) {
      LogWarning(Cat("mirror ", path_, ": ", copied.error().message));
    }
    lock.lock();
    report_.builds += copied.ok() ? 1 : 0;
    next_ = {};
    // The guard's build may have found rows that were hidden from the log.
    if (!copied.ok() && live_.file) std::exchange(live_, {}).file->Lease({});
  }
  report_.problem = copied.ok() ? std::nullopt : std::optional(copied.error().message);
  report_.state = !copied.ok()       ? State::kFailing
                  : view->complete() ? State::kFresh
                                     : State::kBuilding;
  return NextRun::Every(copied.ok() ? 20ms : 1s);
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
  const KeySet* keys = view.generation->keys();
  if (keys == nullptr || view.generation->bypassed())
    return Error{"the guard has no filter in use"};
  const FilterRecord record = keys->record();
  // Readers of every release know only Bloom filters, so an exact set is copied into one. That is
  // made anew when it is full.
  const uint64_t capacity = std::max(record.capacity, CapacityFor(view.generation->load()));
  KS_ASSIGN(const FilterShape shape, record.exact
                                         ? PlanFilter(FilterKind::kBlocked, capacity, record.rate)
                                         : record.filter->shape());
  KS_TRY(MirrorFile::CheckReplaceable(path_));
  KS_TRY(Claim());
  KS_ASSIGN(Replacement replacement, Replacement::Begin(path_));
  KS_ASSIGN(const auto file, MirrorFile::Create(replacement.file(), shape, record.set().seed(),
                                                view.source->codec()));
  MutexLock lock(mutex_);
  next_ = {file, view.source, view.builds, view.gaps, record.exact ? capacity : UINT64_MAX};
  lock.unlock();
  // After a newer build or a change of kind, the filter that we copy no longer gets the changes.
  if (guard_.trust().view()->builds != view.builds || keys->record().exact != record.exact) {
    return {};
  }
  Filter& copy = *file->generation().keys()->record().filter;
  record.exact ? record.exact->CopyTo(copy) : copy.Merge(*record.filter);
  KS_TRY(replacement.Commit());

  lock.lock();
  const Copy old = std::exchange(live_, std::exchange(next_, {}));
  lock.unlock();
  Renew();
  if (old.file) old.file->Lease({});  // Which sends its readers to the new one.
  return {};
}

}  // namespace keysieve

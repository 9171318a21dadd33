#include "daemon/running_guard.h"

#include "base/text.h"
#include "guard/unopened_source.h"
#include "mirror/file_keeper.h"
#include "mirror/mirror_keeper.h"

namespace keysieve {
namespace {

void FollowInBatches(ChangeFeed* feed, std::span<Rebuilder* const> left) {
  while (left.size() > 1) {
    const size_t count = std::min(left.size(), kTablesAtOnce);
    Rebuilder::FollowTogether(*feed, left.first(count));
    left = left.subspan(count);
  }
}

}  // namespace

RunningGuard::RunningGuard(const GuardOptions& options, const Services& services,
                           bool from_the_start)
    : RunningGuard(options, services, from_the_start,
                   RunningTables::For(options, services.databases, services.memory,
                                      services.redis == nullptr ? nullptr : &services.redis->rows(),
                                      services.state_dir)) {}

RunningGuard::RunningGuard(const GuardOptions& options, const Services& services,
                           bool from_the_start, std::unique_ptr<RunningTables> tables)
    : ServedGuard(tables->guard),
      services_(services),
      from_the_start_(from_the_start),
      tables_(std::move(tables)),
      rebuilder_(
          *guard, std::move(tables_->builder),
          {.lock = services.redis == nullptr ? nullptr : &services.redis->lock(),
           // Without a feed, nothing tells how old a snapshot is.
           .state_dir = options.consistency == Consistency::kNoFeed ? "" : services.state_dir,
           .wake = [this] { builder_.Wake(); }}),
      builder_(scheduler_, Lane::kSlow, std::bind_front(&RunningGuard::Build, this)),
      auditing_(scheduler_, Lane::kQuick,
                [this](auto&&...) {
                  if (guard->options().audit_rate > 0) auditor_.Step();
                  learner_.Step();
                  return NextRun::Every(std::chrono::milliseconds(100));
                }),
      preloading_(scheduler_, Lane::kQuick,
                  [this](Lane lane, auto&&) { return preloader_.Run(lane); }) {}

// The feed may wake the job until the rebuilder is detached.
RunningGuard::~RunningGuard() {
  StopBuilding();
  rebuilder_.Detach();
}

// A build may wait for the shards' jobs, and an opener may start them.
void RunningGuard::StopBuilding() {
  tables_->Stop();
  builder_.Stop();
  tables_->Stop();
}

Status RunningGuard::Attach() {
  const GuardOptions& options = guard->options();
  const Status attached = rebuilder_.Attach();
  if (!attached.ok() && attached.error().kind == Error::Kind::kLocked) {
    guard->trust().Adopt(std::make_shared<UnopenedSource>(attached.error()));
    return {};
  }
  if (!attached.ok()) return Error{Cat("guard ", options.name, ": ", attached.error().message)};
  return CheckFit(options, *guard->trust().view()->source);
}

void RunningGuard::FollowTogether(std::span<RunningGuard* const> guards) {
  std::map<ChangeFeed*, std::vector<Rebuilder*>> by_feed;
  for (RunningGuard* running : guards) {
    const GuardOptions& options = running->guard->options();
    if (options.sharded()) continue;
    by_feed[&running->services_.databases.at(options.databases[0]).feed()].push_back(
        &running->rebuilder_);
  }
  for (const auto& [feed, rebuilders] : by_feed) {
    const size_t half = rebuilders.size() > kTablesAtOnce ? rebuilders.size() / 2 : 0;
    std::jthread beside;
    if (half > 0) beside = std::jthread(FollowInBatches, feed, std::span(rebuilders).first(half));
    FollowInBatches(feed, std::span(rebuilders).subspan(half));
  }
}

void RunningGuard::AttachWhenPossible() { opener_.emplace(*guard, services_.databases); }

NextRun RunningGuard::Build(Lane lane, const std::stop_token& stop) {
  if (waits()) {
    const auto attach = [this] {
      tables_->Start();
      return Attach();
    };
    if (const auto retry_at = opener_->Try(attach)) return {*retry_at};
  }
  if (column_watch_ && lane == Lane::kSlow && column_watch_->SeesChange()) rebuilder_.Request();
  return rebuilder_.Run(lane, stop);
}

bool RunningGuard::has_failed() const {
  return waits() ? opener_->fails_alone() : ServedGuard::has_failed();
}

void RunningGuard::StartBuilding() {
  const GuardOptions& options = guard->options();
  if (options.consistency == Consistency::kNoFeed)
    column_watch_.emplace(*guard, services_.databases.at(options.databases[0]).feed());
  if (!opener_) tables_->Start();
  builder_.Start();
  auditing_.Start();
}

void RunningGuard::TakeOver() {
  preloading_.Start();
  const MutexLock lock(mutex_);
  for (const MirrorOptions& mirror : guard->options().mirrors) {
    if (mirror.layout == MirrorOptions::Layout::kFile) {
      keepers_.push_back(std::make_unique<FileKeeper>(*guard, mirror.name, scheduler_));
    } else {
      keepers_.push_back(std::make_unique<MirrorKeeper>(*guard, rebuilder_, mirror.name,
                                                        services_.redis->NewMirror(mirror),
                                                        services_.redis->lock(), scheduler_));
    }
  }
}

void RunningGuard::HandOverTo(const std::shared_ptr<RunningGuard>& next) {
  rebuilder_.snapshots().SetSaving(next == nullptr);
  const MutexLock lock(mutex_);
  successor_ = next;
  notes_handed_over_ = rebuilder_.notes_scanned();
}

void RunningGuard::Stop() {
  MutexLock lock(mutex_);
  auto keepers = std::exchange(keepers_, {});
  const auto successor = std::exchange(successor_, {}).lock();
  const uint64_t notes = notes_handed_over_;
  lock.unlock();
  keepers.clear();
  auditing_.Stop();
  preloading_.Stop();
  preloader_.Stop();
  guard->trust().view()->caches->DropRows();
  StopBuilding();
  rebuilder_.snapshots().Save(rebuilder_.owes_scan());
  // The successor's filter may be from before those hidden rows were written.
  if (successor && rebuilder_.hidden_row_notes() != notes) successor->RequestRebuild();
  rebuilder_.Detach();
}

GuardReport RunningGuard::report() const {
  // The build's report first: once that shows a build as over, the view has its result.
  RebuildReport rebuild = rebuilder_.report();
  GuardReport report{guard->status(), std::move(rebuild), preloader_.report()};
  if (opener_) opener_->AddTo(report);
  tables_->AddTo(report);
  const MutexLock lock(mutex_);
  for (const auto& keeper : keepers_) report.mirrors.push_back(keeper->report());
  report.mirrors.resize(guard->options().mirrors.size());
  return report;
}

Result<std::vector<uint8_t>> RunningGuard::Announce(std::span<const std::string_view> keys) {
  auto known = guard->Announce(keys);
  MutexLock lock(mutex_);
  const auto successor = successor_.lock();
  lock.unlock();
  if (known.ok() && successor)
    std::ignore = successor->guard->Announce(keys);  // Its keys may be of another type.
  return known;
}

}  // namespace keysieve

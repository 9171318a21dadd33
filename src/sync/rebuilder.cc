#include "sync/rebuilder.h"

#include <algorithm>
#include <ctime>

#include "base/event.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSnapshotInterval = 10min;

// The first time after `now` at which local clocks show `time_of_day`.
std::optional<WallTime> NextDaily(std::optional<std::chrono::minutes> time_of_day, WallTime now) {
  if (!time_of_day) return std::nullopt;
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  for (int days = 0;; ++days) {
    std::tm local{};
    localtime_r(&seconds, &local);
    local.tm_mday += days;
    local.tm_hour = static_cast<int>(time_of_day->count() / 60);
    local.tm_min = static_cast<int>(time_of_day->count() % 60);
    local.tm_sec = 0;
    local.tm_isdst = -1;
    const WallTime next = std::chrono::system_clock::from_time_t(std::mktime(&local));
    if (next > now) return next;
  }
}

}  // namespace

Rebuilder::Rebuilder(Guard& guard, ChangeFeed& feed, ScanLock* lock,
                     const std::filesystem::path& state_dir)
    : guard_(guard),
      feed_(feed),
      clock_(guard.context().clock),
      lock_(lock),
      next_daily_(NextDaily(guard.options().rebuild_at, clock_.WallNow())) {
  if (!state_dir.empty()) snapshot_.emplace(state_dir, guard, feed);
}

Rebuilder::~Rebuilder() {
  guard_.trust().Retire();
  feed_.Unfollow(guard_.trust());
}

// Returns a count of gaps that are all older than the attachment. It has to be read before
// Follow(), which may itself report a loss; then it is read again.
Result<uint64_t> Rebuilder::AttachAndCountGaps() {
  Trust& trust = guard_.trust();
  for (int attempt = 1;; ++attempt) {
    const uint64_t gaps = trust.view()->gaps;
    KS_ASSIGN(auto source, feed_.Follow(guard_.options().table, trust));
    trust.Adopt(std::move(source));
    if (trust.view()->gaps == gaps || attempt == 2) return gaps;
  }
}

std::optional<std::string> Rebuilder::ReasonToBuild() {
  if (guard_.TakeRebuildRequest()) return "requested";
  if (clock_.Now() < repair_after_) return std::nullopt;
  const auto view = guard_.trust().view();
  if (!view->complete()) return view->builds == 0 ? "first build" : view->gap;
  if (report_.last_error) return "retry";
  const Generation& generation = *view->generation;
  if (generation.load() > generation.capacity()) return "the filter is full";
  if (generation.deleted() > generation.capacity() / 5) return "many keys were deleted";
  if (next_daily_ && clock_.WallNow() >= *next_daily_) return "daily";
  return std::nullopt;
}

bool Rebuilder::Step(const std::stop_token& stop) {
  const auto reason = ReasonToBuild();
  if (!reason) return false;
  const GuardOptions& options = guard_.options();
  const bool repair = guard_.trust().view()->gap.has_value();
  next_daily_ = NextDaily(options.rebuild_at, clock_.WallNow());
  report_ = {.running = true, .failures = report_.failures, .last_error = report_.last_error};
  ScanLock::Turn turn;
  if (lock_ != nullptr && options.filter) {
    report_.waiting = true;
    guard_.ReportRebuild(report_);
    turn = lock_->Await(guard_.trust().view()->source->origin(), stop);
    report_.waiting = false;
  }
  guard_.ReportRebuild(report_);

  const TimePoint start = clock_.Now();
  const Status built = Build(stop);
  const Duration took = clock_.Now() - start;
  if (built.ok()) {
    report_.last_error.reset();
    LogBuilt(*reason, took);
  } else if (!stop.stop_requested()) {
    if (report_.last_error != built.error().message) {
      LogError(
          Cat("guard ", options.name, " cannot build, and will retry: ", built.error().message));
    }
    ++report_.failures;
    report_.last_error = built.error().message;
  }
  if (repair || !built.ok()) BackOff(took);
  report_.running = false;
  guard_.ReportRebuild(report_);
  return true;
}

void Rebuilder::LogBuilt(const std::string& reason, Duration took) const {
  const std::string& name = guard_.options().name;
  const GuardStatus status = guard_.status();
  LogInfo(Cat("guard ", name, " built generation ", status.generation, " (", reason,
              "): ", FormatCount(status.keys), " keys, ", FormatBytes(status.filter_bytes), ", ",
              FormatFixed(Seconds(took), 2), " s"));
  if (status.filter_bypass) {
    LogWarning(Cat("guard ", name, " bypasses its filter: ", *status.filter_bypass));
  }
}

// The wait doubles while faults keep coming, and keeps scans to a fifth of the time.
void Rebuilder::BackOff(Duration took) {
  const TimePoint now = clock_.Now();
  const bool was_quiet = now - took > repair_after_ + 2 * back_off_;
  back_off_ = was_quiet ? 100ms : std::min<Duration>(2 * back_off_, 5s);
  repair_after_ = now + (was_quiet ? back_off_ : std::max(back_off_, 4 * took));
}

Result<std::shared_ptr<Generation>> Rebuilder::NewGeneration(Source& source,
                                                             const std::stop_token& stop) {
  const GuardOptions& options = guard_.options();
  if (!options.filter || !source.bypass_reason().empty()) {
    return std::make_shared<Generation>(nullptr, 0);
  }
  KS_ASSIGN(report_.expected, source.CountRows(stop));
  // The count may be an estimate. If the last one proved too low, the scan's own is used.
  if (const auto last = guard_.trust().view()->generation;
      last && last->scanned() > last->capacity()) {
    report_.expected = std::max(report_.expected, last->scanned());
  }
  const uint64_t capacity = CapacityFor(report_.expected);
  KS_ASSIGN(const auto shape, PlanFilter(*options.filter, capacity, options.false_positive_rate));
  // A new seed each time, so that false positives found by an attacker do not last.
  KS_ASSIGN(auto filter, Filter::Create(shape, RandomSeed()));
  return std::make_shared<Generation>(std::move(filter), capacity);
}

// A row that commits before BeginBuild() is found by the scan, and one that commits after it is
// added by the feed. The old filter serves until the swap.
Status Rebuilder::Build(const std::stop_token& stop) {
  Trust& trust = guard_.trust();
  const uint64_t doubts = guard_.doubts();
  if (snapshot_ && doubts != doubts_scanned_) snapshot_->Discard();
  KS_ASSIGN(const uint64_t gaps, AttachAndCountGaps());
  const auto source = trust.view()->source;
  KS_ASSIGN(const auto next, NewGeneration(*source, stop));
  trust.BeginBuild(next);
  if (next->filter() != nullptr) {
    uint64_t visited = 0;
    const auto add = [&](std::span<const Key> keys) {
      next->AddScanned(keys);
      visited += keys.size();
      report_.scanned = visited / source->scan_passes();
      guard_.ReportRebuild(report_);
      return !stop.stop_requested() && trust.view()->gaps == gaps;
    };
    const Result<uint64_t> rows = source->Scan(add, stop);
    if (rows.ok() && !stop.stop_requested()) {
      next->FinishScan(*rows);
    } else if (trust.view()->gaps == gaps) {
      trust.AbandonBuild();
      return rows.ok() ? Error{"stopped"} : rows.error();
    }
  }
  // The old snapshot may lack rows that were hidden from the log, and that this scan has found.
  if (snapshot_) snapshot_->Discard();
  save_at_ = clock_.Now();
  scanned_at_ = clock_.WallNow();
  if (!trust.FinishBuild(gaps))
    return Error{Cat("during the scan, ", trust.view()->gap.value_or(""))};
  doubts_scanned_ = doubts;
  return {};
}

// As in a build, but the snapshot and a replay of the log take the place of the scan.
Status Rebuilder::Restore(const std::stop_token& stop) {
  Trust& trust = guard_.trust();
  KS_ASSIGN(const uint64_t gaps, AttachAndCountGaps());
  KS_ASSIGN(const Snapshot::Loaded loaded, snapshot_->Load());
  trust.BeginBuild(loaded.generation);
  if (const Status replayed = snapshot_->Replay(loaded, stop); !replayed.ok()) {
    trust.AbandonBuild();
    return replayed;
  }
  if (!trust.FinishBuild(gaps)) return Error{trust.view()->gap.value_or("")};
  scanned_at_ = loaded.scanned_at;
  next_daily_ = NextDaily(guard_.options().rebuild_at, scanned_at_);
  return {};
}

bool Rebuilder::Resume(const std::stop_token& stop) {
  if (!snapshot_ || !snapshot_->exists()) return false;
  const TimePoint start = clock_.Now();
  const Status restored = Restore(stop);
  if (restored.ok()) {
    LogBuilt("from its snapshot", clock_.Now() - start);
    save_at_ = clock_.Now() + kSnapshotInterval;
  } else {
    LogWarning(Cat("guard ", guard_.options().name,
                   " cannot resume from its snapshot: ", restored.error().message));
  }
  return restored.ok();
}

void Rebuilder::SaveSnapshot() {
  if (!snapshot_) return;
  // A restart or a reload must not resume from a filter that owes a scan.
  if (guard_.doubts() != doubts_scanned_) return snapshot_->Discard();
  const Status saved = snapshot_->Save(scanned_at_);
  save_at_ = clock_.Now() + (saved.ok() ? kSnapshotInterval : kSnapshotInterval / 10);
  const std::string error = saved.ok() ? "" : saved.error().message;
  if (std::exchange(snapshot_error_, error) != error && !saved.ok()) {
    LogWarning(Cat("guard ", guard_.options().name, " cannot save its snapshot: ", error));
  }
}

void Rebuilder::Run(const std::stop_token& stop) {
  Resume(stop);
  Event never;
  while (!stop.stop_requested()) {
    if (!Step(stop)) never.Wait(20ms, stop);
    if (clock_.Now() >= save_at_ || guard_.doubts() != doubts_scanned_) SaveSnapshot();
  }
  SaveSnapshot();
}

}  // namespace keysieve

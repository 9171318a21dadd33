#include "sync/rebuilder.h"

#include <algorithm>
#include <ctime>

#include "base/log.h"
#include "base/text.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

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

Rebuilder::Rebuilder(Guard& guard, std::unique_ptr<Builder> builder, Options options)
    : guard_(guard),
      builder_(std::move(builder)),
      clock_(guard.context().clock),
      options_(std::move(options)),
      next_daily_(NextDaily(guard.options().rebuild_at, clock_.WallNow())) {
  guard_.trust().Listen(*this);
}

void Rebuilder::FollowTogether(ChangeFeed& feed, std::span<Rebuilder* const> rebuilders) {
  std::vector<Follower> followers;
  std::vector<uint64_t> gaps;
  for (const Rebuilder* each : rebuilders) {
    followers.push_back({each->guard_.options().table, &each->guard_.trust()});
    gaps.push_back(each->guard_.trust().view()->gaps);
  }
  const std::vector<std::shared_ptr<Source>> sources = feed.FollowMany(followers);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i]) rebuilders[i]->builder_->OnFollowed(sources[i], gaps[i]);
  }
}

void Rebuilder::Detach() {
  if (std::exchange(detached_, true)) return;
  guard_.trust().Unlisten(*this);
  guard_.trust().Retire();
  builder_->Detach();
}

void Rebuilder::Request() {
  NoteHiddenRows();
  MutexLock lock(mutex_);
  requested_ = true;
  lock.unlock();
  options_.wake();
}

RebuildReport Rebuilder::report() const {
  const MutexLock lock(mutex_);
  RebuildReport report = report_;
  report.running |= requested_ || report.waiting;
  return report;
}

std::optional<std::string> Rebuilder::Churn() {
  const auto built = guard_.trust().view()->generation;
  if (!built || built->keys() == nullptr) return std::nullopt;
  const bool dead_keys_cost_much = dead_keys_.HaveCostAScan();
  if (!churn_.Allows(clock_.Now())) return std::nullopt;
  if (dead_keys_cost_much) return "deleted keys are asked for";
  return built->keys()->ReasonToRebuild(built->load(), built->deleted());
}

std::optional<std::string> Rebuilder::ReasonToBuild() {
  const auto view = guard_.trust().view();
  const bool put_off = !repairs_.Allows(clock_.Now()) && (view->complete() || !builder_->HasNews());
  const MutexLock lock(mutex_);
  if (requested_) return "requested";
  if (put_off) return std::nullopt;
  if (!view->complete()) return view->builds == 0 ? "first build" : view->gap;
  if (report_.last_error || owes_whole_build_) return "retry";
  if (auto churn = Churn()) return churn;
  if (next_daily_ && clock_.WallNow() >= *next_daily_) return "daily";
  return std::nullopt;
}

NextRun Rebuilder::Run(Lane lane, const std::stop_token& stop) {
  if (!std::exchange(resumed_, true)) Resume(stop);
  if (lane != Lane::kScan) snapshots_.SaveIfDue(owes_scan());
  if (!ReasonToBuild()) return NextRun::Every(50ms);

  std::optional<ScanLock::Turn> turn;
  if (guard_.options().filter) {
    if (!due_since_) due_since_ = clock_.Now();
    MutexLock lock(mutex_);
    report_.waiting = true;
    lock.unlock();
    if (lane != Lane::kScan) return {*due_since_, Lane::kScan};
    if (options_.lock != nullptr) {
      turn = options_.lock->TryTake(guard_.trust().view()->source->origin());
      if (!turn) return {clock_.Now() + ScanLock::kRetryAfter, Lane::kScan};
    }
  }
  due_since_.reset();
  Step(stop);
  return {clock_.Now()};
}

bool Rebuilder::Step(const std::stop_token& stop) {
  const auto reason = ReasonToBuild();
  if (!reason) return false;
  const auto view = guard_.trust().view();
  const bool repair = view->gap.has_value();
  MutexLock lock(mutex_);
  const bool requested = std::exchange(requested_, false);
  report_.running = true;
  report_.waiting = false;
  report_.scanned = report_.expected = 0;
  lock.unlock();

  // Without a filter, only a new generation tells the mirrors to scan.
  const bool whole = !builder_->can_build_part() || requested || !repair || !view->generation ||
                     view->generation->keys() == nullptr;
  if (whole) next_daily_ = NextDaily(guard_.options().rebuild_at, clock_.WallNow());
  const TimePoint start = clock_.Now();
  const bool churned = reason == Churn();
  if (churned) churn_.OnChurn(start, start - built_at_, view->generation->deleted());
  const Status built = Build(whole, stop);
  const Duration took = clock_.Now() - start;
  if (churned) churn_.OnScanned(clock_.Now(), took);
  if (built.ok() && whole) built_at_ = start;
  if (built.ok()) LogBuilt(*reason, took);
  if (repair || !built.ok()) repairs_.OnRepair(start, start + took);
  const bool failed = !built.ok() && !stop.stop_requested();
  if (failed && report().last_error != built.error().message) {
    LogError(Cat("guard ", guard_.options().name,
                 " cannot build, and will retry: ", built.error().message));
  }

  lock.lock();
  report_.running = false;
  report_.failures += failed ? 1 : 0;
  report_.last_error = failed ? std::optional(built.error().message) : std::nullopt;
  report_.locked_out = failed && built.error().kind == Error::Kind::kLocked;
  return true;
}

void Rebuilder::LogBuilt(const std::string& reason, Duration took) const {
  const std::string& name = guard_.options().name;
  const GuardStatus status = guard_.status();
  LogInfo(Cat("guard ", name, " built generation ", status.generation, " (", reason,
              "): ", FormatCount(status.keys), " keys, ", FormatBytes(status.filter_bytes), ", ",
              FormatFixed(Seconds(took), 2), " s"));
  if (status.filter && status.keys == 0 && !guard_.options().table.where.empty()) {
    LogWarning(Cat("guard ", name, " denies every key, as no row meets its where"));
  }
  if (status.row_error) LogError(Cat("guard ", name, " cannot serve rows: ", *status.row_error));
  if (status.filter_bypass) {
    LogWarning(Cat("guard ", name, " bypasses its filter: ", *status.filter_bypass));
  }
}

// Null if the guard is to have none.
Result<std::unique_ptr<KeySet>> Rebuilder::NewKeySet(Source& source, const std::stop_token& stop) {
  const GuardOptions& options = guard_.options();
  if (!options.filter || !source.bypass_reason().empty()) return std::unique_ptr<KeySet>();
  KS_ASSIGN(uint64_t rows, source.CountRows(stop));
  // The count may be an estimate. If the last one proved too low, the scan's own is used.
  if (const auto last = guard_.trust().view()->generation;
      last && last->keys() != nullptr && last->scanned() > last->keys()->capacity()) {
    rows = std::max(rows, last->scanned());
  }
  MutexLock lock(mutex_);
  report_.expected = rows;
  lock.unlock();
  const bool hashed = !source.codec().is_integer() &&
                      (options.filter == FilterKind::kAuto || options.filter == FilterKind::kExact);
  if (hashed && options.filter == FilterKind::kExact) {
    LogWarning(Cat("guard ", options.name, " gets a blocked filter, as its key is no longer an ",
                   R"(integer; set filter = "auto", or the next start will fail)"));
  }
  return KeySet::Create(hashed ? FilterKind::kBlocked : *options.filter,
                        rows + churn_.SpareRows(clock_.Now(), rows), options.false_positive_rate);
}

Status Rebuilder::Build(bool whole, const std::stop_token& stop) {
  const uint64_t notes = hidden_row_notes_;
  const uint64_t generations = guard_.trust().view()->generations;
  if (owes_scan()) snapshots_.Discard();
  const auto on_scanned = [this](uint64_t keys) {
    const MutexLock lock(mutex_);
    report_.scanned = keys;
  };
  const auto before_swap = [this] { snapshots_.BeforeSwap(); };
  const auto new_key_set = [&](Source& source) { return NewKeySet(source, stop); };
  Status built = builder_->Build({whole, new_key_set, on_scanned, before_swap, stop});

  // Shards that a new generation lacks are scanned later, and need no second one.
  const bool swapped = guard_.trust().view()->generations != generations;
  owes_whole_build_ = !swapped && (whole || owes_whole_build_);
  if (swapped) notes_scanned_ = notes;
  return built;
}

void Rebuilder::Resume(const std::stop_token& stop) {
  const TimePoint start = clock_.Now();
  const std::optional<WallTime> scanned_at = snapshots_.Resume(stop);
  if (!scanned_at) return;
  next_daily_ = NextDaily(guard_.options().rebuild_at, *scanned_at);
  LogBuilt("from its snapshot", clock_.Now() - start);
}

}  // namespace keysieve

#include "sync/preloader.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "sync/background_read.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLeastMisses = 100;
constexpr uint64_t kMostPatience = 1024;
constexpr uint64_t kPageBytes = 1 << 20;
constexpr uint64_t kMostPageRows = 4096;

// 0 if the guard has no filter to count them.
uint64_t RowsOf(const View& view) { return view.generation ? view.generation->rows() : 0; }

// Null while another guard has it.
std::shared_ptr<const void> TakeTurn(CacheMemory& memory) {
  const MutexLock lock(memory.mutex);
  memory.load_is_awaited = !memory.load.expired();
  if (memory.load_is_awaited) return nullptr;
  auto turn = std::make_shared<bool>();
  memory.load = turn;
  return turn;
}

bool TurnIsAwaited(CacheMemory& memory) {
  const MutexLock lock(memory.mutex);
  return memory.load_is_awaited;
}

}  // namespace

Preloader::Preloader(Guard& guard) : guard_(guard), clock_(guard.context().clock) {
  const GuardOptions& options = guard.options();
  // Without a feed, a row that is read early is stale for longer. Without a filter, nothing tells
  // how large the table is.
  const bool can_choose = options.consistency != Consistency::kNoFeed && options.filter;
  const bool wanted = always_ || (options.preload == Preload::kAuto && can_choose);
  if (wanted && options.ttl > Duration::zero()) SetState(State::kCold);
}

PreloadReport Preloader::report() const {
  const MutexLock lock(mutex_);
  return report_;
}

void Preloader::SetState(State state) {
  const MutexLock lock(mutex_);
  report_.state = state;
}

uint64_t Preloader::Misses() const {
  return guard_.tally().answers(Step::kDatabase, Outcome::kFound).Sum();
}

NextRun Preloader::Run(Lane lane) {
  const auto [evidence, view] = guard_.Observe();
  if (!view->source->has_ranges()) {
    load_.reset();
    SetState(State::kOff);
  }
  if (report().state == State::kOff) return {};
  const TimePoint now = clock_.Now();
  const bool dropped = view->caches->row_space() != space_;
  // Its database may be down for long, and other guards have other databases.
  const bool in_the_way = !evidence.can_fence && load_ && TurnIsAwaited(guard_.context().memory);
  if (load_ && (dropped || !evidence.complete || in_the_way)) End(State::kCold);
  if (dropped && renew_at_ != TimePoint::max()) {
    renew_at_ = TimePoint::max();
    PutOffAfterLoss();
    SetState(State::kCold);
  }
  if (!evidence.trusted()) return NextRun::Every(100ms);

  if (now >= reread_at_) RereadChangedRows(*view);
  if (!load_ && !Due(*view, now)) return NextRun::Every(100ms);
  if (lane != Lane::kScan) return {now, Lane::kScan};
  if (!load_) Begin(*view, now);
  const Duration pause = load_ ? ReadRange(*view) : 100ms;
  return {clock_.Now() + pause, load_ ? std::optional(Lane::kScan) : std::nullopt};
}

// A load is due once the misses of one TTL have cost what it would.
bool Preloader::Due(const View& view, TimePoint now) {
  if (now - misses_since_ > guard_.options().ttl) {
    misses_since_ = now;
    misses_before_ = Misses();
  }
  if (now < not_before_) return false;
  const State state = report().state;
  if (now >= renew_at_ || (always_ && state == State::kCold)) return true;
  if (always_ && state == State::kTooLarge) return false;
  const uint64_t cost = std::max(kLeastMisses, RowsOf(view) / kScannedRowsPerRead);
  return view.generation->keys() != nullptr && Misses() - misses_before_ >= patience_ * cost;
}

void Preloader::Begin(const View& view, TimePoint now) {
  CacheMemory& memory = guard_.context().memory;
  std::vector<BudgetedTable> tables = guard_.router().tables();
  if (tables.empty()) return;
  auto turn = TakeTurn(memory);
  if (!turn) return;
  const State state = report().state;
  const bool expiring = now >= renew_at_;
  const SieveCache::Census cached = view.caches->SweepRows();
  misses_before_ = Misses();
  misses_since_ = now;
  not_before_ = now + 9 * (clock_.Now() - now);  // The sweep takes time too.
  reread_at_ = now;
  if (expiring) {
    renew_at_ = TimePoint::max();
    // Without a load, each row that was in use would be missed once.
    const bool used = state == State::kWarm && cached.hit > RowsOf(view) / kScannedRowsPerRead;
    if (used || always_) patience_ = 1;
    if (!used && !always_) return SetState(State::kCold);
  } else if (cached.entries > RowsOf(view) / 10 * 9 && !(always_ && state == State::kCold)) {
    return;  // The misses are of new and changed rows.
  }

  // It evicts none of the other guards' rows, and leaves some room for their next ones.
  const uint64_t others = std::max(memory.rows.bytes(), cached.bytes) - cached.bytes;
  const uint64_t usable = memory.rows.limit() / 10 * 9;
  load_ = {.turn = std::move(turn),
           .tables = std::move(tables),
           .caches = view.caches,
           .room = usable - std::min(usable, others),
           .renews = expiring && state != State::kCold,
           .started = now};
  space_ = view.caches->row_space();
  const MutexLock lock(mutex_);
  report_.state = State::kLoading;
  report_.rows = 0;
}

Duration Preloader::ReadRange(const View& view) {
  Load& load = *load_;
  const BudgetedTable table = load.tables.back();
  if (!table.budget->TryTakeSpare(table.source, *load.caches)) return 5ms;
  const TimePoint start = clock_.Now();
  bool fits = true;
  const Result<ReadResult> read = load.caches->Fill([&] {
    Result<ReadResult> range = table.source->ReadRange(load.last, load.page_rows);
    table.budget->Release(*table.source, range, /*keys=*/0);
    if (range.ok()) fits = KeepWhatFits(range->rows, RowsOf(view));
    return range;
  });
  load.busy += clock_.Now() - start;
  if (!read.ok() && std::exchange(last_error_, read.error().message) != read.error().message) {
    LogWarning(Cat("guard ", guard_.options().name, " cannot preload: ", last_error_));
  }
  const bool at_end = read.ok() && read->rows.size() < load.page_rows && !read->cut_short;
  if (at_end) load.tables.pop_back();
  if (!read.ok() || !fits || load.tables.empty()) {
    End(!read.ok() ? State::kCold : fits ? State::kWarm : State::kTooLarge);
    return {};
  }
  load.last = at_end ? std::nullopt : std::optional(read->rows.back().key);
  if (load.rows > 0)
    load.page_rows = std::clamp<uint64_t>(kPageBytes * load.rows / load.bytes, 1, kMostPageRows);
  // A renewal has a tenth of the TTL, so it can go gently, unless another needs that time too.
  if (!load.renews || TurnIsAwaited(guard_.context().memory)) return {};
  const auto pages = static_cast<int64_t>(load.tables.size() + RowsOf(view) / load.page_rows);
  return std::min<Duration>(100ms, guard_.options().ttl / 20 / pages);
}

// Counts the rows, and removes those that there is no room for. Returns false if the load must end.
bool Preloader::KeepWhatFits(std::vector<StoredRow>& rows, uint64_t table_rows) {
  Load& load = *load_;
  size_t kept = 0;
  for (; kept < rows.size(); ++kept) {
    const StoredRow& row = rows[kept];
    const uint64_t bytes =
        SieveCache::BytesFor(row.key.id, row.json.ok() ? std::string_view(*row.json) : "");
    if (load.bytes + bytes > load.room) break;
    load.bytes += bytes;
  }
  const bool all_kept = kept == rows.size();
  rows.erase(rows.begin() + kept, rows.end());
  load.rows += kept;
  guard_.tally().preloaded.Add(kept);
  const MutexLock lock(mutex_);
  report_.rows = load.rows;
  // The rows so far tell how large the rest are, once they are more than a few odd ones.
  const bool can_tell = !always_ && load.bytes > load.room / 64;
  return all_kept && (!can_tell || load.bytes / load.rows * table_rows <= load.room);
}

void Preloader::End(State state) {
  const Load load = *std::exchange(load_, std::nullopt);
  const bool loaded = state == State::kWarm || (state == State::kTooLarge && always_);
  // Loads take at most a tenth of the time.
  not_before_ = clock_.Now() + std::max<Duration>(9 * load.busy, loaded ? 0s : 1s);
  if (!loaded) PutOffAfterLoss();
  // Rows expire after nine tenths of the TTL at the earliest.
  renew_at_ = loaded ? load.started + guard_.options().ttl / 10 * 8 : TimePoint::max();
  misses_before_ = Misses();
  const MutexLock lock(mutex_);
  report_.state = state;
  report_.loads += state == State::kWarm ? 1 : 0;
}

// Some tables lose their cached rows again and again, as when deletes cascade to them.
void Preloader::PutOffAfterLoss() {
  not_before_ = std::max(not_before_, clock_.Now() + std::chrono::seconds(patience_ - 1));
  patience_ = std::min(2 * patience_, kMostPatience);
}

// The log's copy of a row will not do, since that change may never commit. A row that is read again
// counts as hot only after another hit, so this never reads more than lookups would have.
void Preloader::RereadChangedRows(const View& view) {
  reread_at_ = clock_.Now() + 150ms;
  ReadInBackground(guard_, view, view.caches->TakeChangedHotKeys(), Priority::kNormal,
                   [](auto&&...) {});
}

}  // namespace keysieve

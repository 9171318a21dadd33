#include "db/mysql/stamp_watch.h"

#include <algorithm>

#include "base/event.h"
#include "base/log.h"

namespace keysieve::mysql {

using namespace std::chrono_literals;

StampWatch::StampWatch(Client& client, Dispatcher& dispatcher, std::function<Status()> catch_up,
                       std::function<bool()> is_up)
    : client_(client),
      dispatcher_(dispatcher),
      catch_up_(std::move(catch_up)),
      is_up_(std::move(is_up)),
      thread_(std::bind_front(&StampWatch::Run, this)) {}

// Very many tables are looked at half as often.
void StampWatch::Run(const std::stop_token& stop) {
  constexpr size_t kManyTables = 500;
  constexpr int kFailuresToWarn = 10;
  Event never;
  Duration pause = 0s;
  for (int failures = 0; never.Wait(pause, stop), !stop.stop_requested();) {
    const TimePoint start = SystemClock().Now();
    const MutexLock lock(mutex_);
    const Status looked = is_up_() ? Look() : Status();
    failures = looked.ok() ? 0 : failures + 1;
    if (failures == kFailuresToWarn)
      LogWarning("writes that are hidden from the binlog go unnoticed: " + looked.error().message);
    // The first look is what later ones compare the server's GTIDs with.
    const Duration period = !last_ && looked.ok() ? 50ms : followed_.size() > kManyTables ? 2s : 1s;
    pause = start + period - SystemClock().Now();
  }
}

Status StampWatch::Look() {
  HiddenWrites& hidden = dispatcher_.hidden_writes();
  const std::vector<TablePattern> patterns = dispatcher_.patterns();
  const std::set<TableName> followed = dispatcher_.Followed();
  if (followed.empty() && patterns.empty()) return {};
  KS_ASSIGN(auto connection, client_.Take());
  const TimePoint start = SystemClock().Now();
  hidden.StartLook(followed, start);
  HiddenWrites::Look look{.at = start};
  KS_ASSIGN(look.stamps, ReadStamps(*connection, followed, patterns,
                                    last_ ? std::optional(last_->executed_gtids) : std::nullopt));
  took_ = SystemClock().Now() - start;
  if (const std::vector<TableName> names = hidden.TablesToCount(look); !names.empty()) {
    if (auto counts = CountFewRows(*connection, names); counts.ok())
      look.counts = std::move(*counts);
  }
  if (!client_.IsFollowed(*connection)) return Error{"the server has just changed"};
  connection.reset();

  if (hidden.MayRaiseAlarms(look)) {
    KS_TRY(catch_up_());
    hidden.CaughtUp();
  }
  if (hidden.MayRaiseAlarms(look)) {
    std::this_thread::sleep_for(100ms);  // An OPTIMIZE is logged a moment after it shows.
    KS_TRY(catch_up_());
  }
  for (const auto& [name, reason] : hidden.EndLook(look)) dispatcher_.ReportGapOf(name, reason);
  for (const auto& [name, stamp] : look.stamps.tables) {
    if (!followed.contains(name) && !(last_ && last_->tables.contains(name)))
      dispatcher_.ReportTable(name);
  }
  last_ = std::move(look.stamps);
  followed_ = followed;
  looked_at_ = start;
  return {};
}

void StampWatch::Begin(const std::map<TableName, TableStamp>& stamps) {
  const std::set<TableName> followed = dispatcher_.Followed();
  std::vector<TableName> to_count;
  int64_t rows = 0;
  for (const auto& [name, stamp] : stamps) {
    if (followed.contains(name) ||
        !dispatcher_.hidden_writes().Begin(name, stamp, SystemClock().Now()))
      continue;
    if (rows + stamp.rows > kMostCountedRows) {
      Count(std::exchange(to_count, {}));
      rows = 0;
    }
    to_count.push_back(name);
    rows += stamp.rows;
  }
  if (!to_count.empty()) Count(to_count);
}

void StampWatch::Count(const std::vector<TableName>& names) {
  auto connection = client_.Take();
  if (!connection.ok()) return;
  const auto counts = CountFewRows(**connection, names);
  connection->reset();
  if (!counts.ok() || !catch_up_().ok()) return;
  for (const auto& [name, count] : *counts) dispatcher_.hidden_writes().Counted(name, count);
}

// A server whose table cache is too small opens tables anew all the time.
std::optional<TableStamp> StampWatch::Peek(const TableName& name) {
  const TimePoint now = SystemClock().Now();
  if (peeks_paid_until_ > now + 20s) return std::nullopt;
  peeks_paid_until_ = std::max(peeks_paid_until_, now) + 1s;
  const auto connection = client_.Take();
  if (!connection.ok()) return std::nullopt;
  const Result<Stamps> stamps =
      ReadStamps(**connection, {name}, {}, {}, client_.endpoint().timeout / 8);
  return stamps.ok() ? std::optional(stamps->Of(name)) : std::nullopt;
}

// Guards that save their snapshots one after another share a look.
Result<StampWatch::Bounds> StampWatch::bounds() {
  const MutexLock lock(mutex_);
  const std::set<TableName> followed = dispatcher_.Followed();
  if (SystemClock().Now() > looked_at_ + 10 * took_ || !std::ranges::includes(followed_, followed))
    KS_TRY(Look());
  Bounds bounds;
  for (const TableName& name : followed) {
    const TableStamp stamp = last_ ? last_->Of(name) : TableStamp();
    // A write that has just been logged may not have shown yet.
    const bool written = last_ && dispatcher_.hidden_writes().WasWritten(name);
    bounds.created = std::max(bounds.created, stamp.created);
    bounds.updated = std::max(bounds.updated, written ? last_->now + 1 : stamp.updated);
  }
  return bounds;
}

}  // namespace keysieve::mysql

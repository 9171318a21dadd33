#include "db/mysql/hidden_writes.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRestoreTime = 10min;
// A write is logged just before it shows, so the look after the next may be the first to see it.
constexpr int kLooksToShow = 2;
constexpr int64_t kUncommittedRows = 2;
// An insert that is ignored looks like a hidden update, and is not worth a long scan.
constexpr int64_t kMostRowsToScanOnADoubt = 1'000'000;

}  // namespace

void HiddenWrites::Begin(const TableName& name, const TableStamp& stamp, TimePoint now) {
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = tables_.try_emplace(name);
  Table& table = entry->second;
  if (!is_new && !table.redefined && stamp.created != table.stamp.created)
    table.restoring_until = now + kRestoreTime;
  table.stamp = stamp;
  table.rows_when_written = stamp.rows;
  table.id = 0;
  table.in_look = table.redefined = table.owes_scan = false;
  table.logged_net = 0;
  table.followed_at = now;
}

bool HiddenWrites::OnRows(const TableName& name, const RowsEvent& event) {
  const MutexLock lock(mutex_);
  const auto found = tables_.find(name);
  if (found == tables_.end()) return false;
  Table& table = found->second;
  table.looks_written = kLooksToShow;
  // As of the last look, which spares each event a reading of the clock.
  if (table.followed_at < table.restoring_until && event.kind != RowsEvent::Kind::kUpdate) {
    std::ignore = ForEachRow(event, {}, 0, [&](auto&&...) {
      table.logged_net += event.kind == RowsEvent::Kind::kInsert ? 1 : -1;
      ++table.logged_in_look;
    });
  }
  return std::exchange(table.id, event.table.id) != event.table.id;
}

void HiddenWrites::OnCascade(const TableName& name) {
  const MutexLock lock(mutex_);
  if (const auto found = tables_.find(name); found != tables_.end())
    found->second.looks_written = kLooksToShow;
}

void HiddenWrites::OnRedefined(const std::set<TableName>& names, bool dropped) {
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) {
    if (names.contains(name) || names.contains({name.schema, ""})) table.redefined = !dropped;
  }
}

void HiddenWrites::OnOptimized(const std::set<TableName>& names) {
  const MutexLock lock(mutex_);
  for (const TableName& name : names) {
    if (tables_.contains(name)) tables_[name].looks_optimized = kLooksToShow;
  }
}

bool HiddenWrites::WasMadeAnew(const TableName& name, const TableStamp& stamp) const {
  const MutexLock lock(mutex_);
  return tables_.contains(name) && SignOf(tables_.at(name), stamp, false) == Sign::kMadeAnew;
}

bool HiddenWrites::WasWritten(const TableName& name) const {
  const MutexLock lock(mutex_);
  return tables_.contains(name) && tables_.at(name).looks_written > 0;
}

HiddenWrites::Sign HiddenWrites::SignOf(const Table& table, const TableStamp& stamp,
                                        bool restoring) {
  if (table.looks_optimized > 0) return Sign::kNone;
  if (stamp.created != table.stamp.created) return Sign::kMadeAnew;
  const bool quiet = table.looks_written == 0;
  const bool committed = quiet && stamp.updated != table.stamp.updated;
  if (committed && (restoring || stamp.rows != table.rows_when_written)) return Sign::kRows;
  const int64_t slack =
      quiet ? 0 : kUncommittedRows + table.logged_in_look + table.logged_in_last_look;
  if (restoring && std::abs(stamp.rows - table.stamp.rows - table.logged_net) > slack)
    return Sign::kEstimate;
  return committed ? Sign::kCommit : Sign::kNone;
}

void HiddenWrites::StartLook(const std::set<TableName>& followed, TimePoint now) {
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) {
    table.in_look = followed.contains(name);
    if (table.in_look) table.followed_at = now;
    table.logged_in_look = 0;
  }
  // A table that was dropped is remembered for the restore that may follow.
  std::erase_if(tables_, [now](const auto& entry) { return entry.second.followed_at < now - 24h; });
}

bool HiddenWrites::MayRaiseAlarms(const Stamps& stamps, TimePoint now) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(tables_, [&](const auto& entry) {
    const auto& [name, table] = entry;
    const bool restoring = stamps.skipped_gtids || now < table.restoring_until;
    return table.in_look && SignOf(table, stamps.Of(name), restoring) != Sign::kNone;
  });
}

HiddenWrites::Alarms HiddenWrites::EndLook(const Stamps& stamps, TimePoint now) {
  Alarms alarms;
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) {
    if (stamps.skipped_gtids) table.restoring_until = now + kRestoreTime;
    if (!table.in_look || table.redefined) continue;
    const TableStamp stamp = stamps.Of(name);
    const Sign sign = SignOf(table, stamp, now < table.restoring_until);
    if (sign == Sign::kMadeAnew || (sign == Sign::kRows && stamp.rows != table.rows_when_written))
      table.restoring_until = now + kRestoreTime;
    table.owes_scan |= sign == Sign::kCommit && stamp.rows <= kMostRowsToScanOnADoubt;
    const bool scans = table.owes_scan && now >= table.scan_after;
    if (scans) {
      if (now > table.scan_after + 2h) table.scans.Reset();
      table.scan_after = now + table.scans.Next();
      table.owes_scan = false;
    }
    if (scans || sign > Sign::kCommit) {
      alarms[name] =
          Cat(name.ToString(),
              sign == Sign::kMadeAnew ? " was made anew or dropped" : " seems to have been written",
              " without the binlog, as by a restore");
    }

    if (table.looks_written > 0 || stamp.updated != table.stamp.updated)
      table.rows_when_written = stamp.rows;
    table.stamp = stamp;
    table.logged_net = 0;
    table.logged_in_last_look = table.logged_in_look;
    table.looks_written = std::max(0, table.looks_written - 1);
    table.looks_optimized = std::max(0, table.looks_optimized - 1);
  }
  return alarms;
}

}  // namespace keysieve::mysql

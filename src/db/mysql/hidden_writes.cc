#include "db/mysql/hidden_writes.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kBalanceTime = 1h;
// A write is logged just before it shows, so the look after the next may be the first to see it.
constexpr int kLooksToShow = 2;
constexpr int64_t kFarOutOfBalance = 1000;
// The server reads such a table whole to renew its estimate, and drops the rows that are inserted
// meanwhile. So a restore may leave the balance as it was.
constexpr int64_t kMostRowsReadWhole = 10'000;
// An insert that is ignored looks like a hidden update, and is not worth a long scan.
constexpr int64_t kMostRowsToScanOnADoubt = 1'000'000;
// But the last few rows of a restore are.
constexpr std::chrono::seconds kTailOfARestore = 30s;

}  // namespace

// A large table cannot be counted, so it is given the benefit of writes that raced with the look.
int64_t HiddenWrites::Table::Balance(const TableStamp& now) const {
  const int64_t added = now.rows - estimate_base;
  if (!is_large()) return added - logged.net();
  return added -
         std::clamp(added, before_look.inserts - logged.deletes, inserts() - before_look.deletes);
}

bool HiddenWrites::Begin(const TableName& name, const TableStamp& stamp, TimePoint now) {
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = tables_.try_emplace(name);
  Table& table = entry->second;
  if (!is_new && !table.redefined && stamp.created != table.stamp.created) {
    table.surely_restored_at = now;
    table.restoring_until = now + kBalanceTime;
  }
  table.young_until = now + kBalanceTime -
                      std::chrono::seconds(stamp.read_at - std::min(stamp.created, stamp.read_at));
  table.followed_at = now;
  table.stamp = stamp;
  table.rows_when_written = table.estimate_base = stamp.rows;
  table.id = 0;
  table.in_look = table.redefined = table.owes_scan = table.was_out_of_balance = false;
  table.logged = table.before_look = {};
  table.inserts_after_look.reset();
  table.count_base.reset();
  return table.has_balance() && stamp.rows < kMostCountedRows;
}

// The count may or may not have seen what has been logged since Begin().
void HiddenWrites::Counted(const TableName& name, const RowCount& count) {
  const MutexLock lock(mutex_);
  Table& table = tables_[name];
  if (count.most < kMostCountedRows) table.count_base = count.most + table.logged.deletes;
}

bool HiddenWrites::OnRows(const TableName& name, const RowsEvent& event) {
  const MutexLock lock(mutex_);
  const auto found = tables_.find(name);
  if (found == tables_.end()) return false;
  Table& table = found->second;
  table.looks_written = kLooksToShow;
  if (table.has_balance() && event.kind != RowsEvent::Kind::kUpdate) {
    int64_t& rows =
        event.kind == RowsEvent::Kind::kInsert ? table.logged.inserts : table.logged.deletes;
    std::ignore = ForEachRow(event, {}, 0, [&rows](auto&&...) { ++rows; });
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
  const auto found = tables_.find(name);
  return found != tables_.end() && found->second.looks_optimized == 0 &&
         found->second.stamp.created != stamp.created;
}

bool HiddenWrites::WasWritten(const TableName& name) const {
  const MutexLock lock(mutex_);
  return tables_.contains(name) && tables_.at(name).looks_written > 0;
}

void HiddenWrites::StartLook(const std::set<TableName>& followed, TimePoint now) {
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) {
    table.in_look = followed.contains(name);
    if (table.in_look) table.followed_at = now;
    table.before_look = table.logged;
    table.inserts_after_look.reset();
  }
  // A table that was dropped is remembered for the restore that may follow.
  std::erase_if(tables_, [now](const auto& entry) { return entry.second.followed_at < now - 24h; });
}

// A transaction that is under way at one look is seldom still so at the next.
bool HiddenWrites::StaysOutOfBalance(const Table& table, const TableStamp& stamp) {
  return table.has_balance() && table.was_out_of_balance && table.Balance(stamp) != 0;
}

bool HiddenWrites::NeedsCount(const Table& table, const TableStamp& stamp) {
  if (!table.in_look || !table.count_base || stamp.created != table.stamp.created) return false;
  return StaysOutOfBalance(table, stamp) ||
         (table.restoring() && table.looks_written > 0 && stamp.rows < kMostRowsReadWhole);
}

// If they have too many rows for one look, they take turns.
std::vector<TableName> HiddenWrites::TablesToCount(const Look& look) const {
  std::multimap<TimePoint, TableName> waiting;
  const MutexLock lock(mutex_);
  for (const auto& [name, table] : tables_) {
    if (NeedsCount(table, look.stamps.Of(name))) waiting.emplace(table.counted_at, name);
  }
  std::vector<TableName> names;
  int64_t rows = 0;
  for (const auto& [since, name] : waiting) {
    if (rows >= kMostCountedRows) break;
    names.push_back(name);
    rows += look.stamps.Of(name).rows;
  }
  return names;
}

HiddenWrites::Sign HiddenWrites::SignOf(const TableName& name, const Table& table,
                                        const Look& look) {
  if (!table.in_look || table.redefined || table.looks_optimized > 0) return Sign::kNone;
  const TableStamp stamp = look.stamps.Of(name);
  if (stamp.created != table.stamp.created) return Sign::kMadeAnew;
  const bool committed = table.looks_written == 0 && stamp.updated != table.stamp.updated;
  if (committed && stamp.rows != table.rows_when_written) return Sign::kRows;

  if (const auto count = look.counts.find(name); count != look.counts.end() && table.count_base) {
    if (count->second.least > *table.count_base + table.inserts() - table.before_look.deletes)
      return Sign::kRows;
  } else if (table.restoring() || look.stamps.skipped_gtids) {
    if (table.is_large() && std::abs(table.Balance(stamp)) > kFarOutOfBalance)
      return Sign::kEstimate;
    if (StaysOutOfBalance(table, stamp))
      return table.is_large() ? Sign::kSmallEstimate : Sign::kEstimate;
  }
  return committed ? Sign::kCommit : Sign::kNone;
}

bool HiddenWrites::MayRaiseAlarms(const Look& look) const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(tables_, [&](const auto& entry) {
    return SignOf(entry.first, entry.second, look) != Sign::kNone;
  });
}

void HiddenWrites::CaughtUp() {
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) table.inserts_after_look = table.logged.inserts;
}

HiddenWrites::Alarms HiddenWrites::EndLook(const Look& look) {
  Alarms alarms;
  bool restore_goes_on = false;
  const MutexLock lock(mutex_);
  for (auto& [name, table] : tables_) {
    const Sign sign = SignOf(name, table, look);
    if (sign >= Sign::kRows || look.stamps.skipped_gtids) {
      table.surely_restored_at = look.at;
      table.restoring_until = look.at + kBalanceTime;
    }
    restore_goes_on |= sign >= Sign::kEstimate;
    if (!table.in_look || table.redefined) continue;
    if (sign == Sign::kEstimate || sign == Sign::kMadeAnew) {
      table.filled_at = table.scan_after = look.at;
      table.scans.Reset();
    } else if (sign == Sign::kCommit || sign == Sign::kSmallEstimate) {
      table.owes_scan |= IsWorthAScan(table, sign, look.at);
    }
    if (sign >= Sign::kEstimate || ScanIsDue(table, look.at)) {
      alarms[name] =
          Cat(name.ToString(),
              sign == Sign::kMadeAnew ? " was made anew or dropped" : " seems to have been written",
              " without the binlog, as by a restore");
    }
    Advance(name, table, look);
  }
  // Other tables may wait their turn. But no run of false alarms lasts for over a day.
  for (auto& [name, table] : tables_) {
    if (restore_goes_on && table.restoring() && look.at < table.surely_restored_at + 24h)
      table.restoring_until = look.at + kBalanceTime;
  }
  return alarms;
}

bool HiddenWrites::IsWorthAScan(const Table& table, Sign doubt, TimePoint now) {
  return table.stamp.rows <= kMostRowsToScanOnADoubt ||
         (doubt == Sign::kSmallEstimate && now < table.filled_at + kTailOfARestore);
}

bool HiddenWrites::ScanIsDue(Table& table, TimePoint now) {
  if (!table.owes_scan || now < table.scan_after) return false;
  if (now > table.scan_after + 2h) table.scans.Reset();
  table.scan_after = now + table.scans.Next();
  table.owes_scan = false;
  return true;
}

void HiddenWrites::Advance(const TableName& name, Table& table, const Look& look) {
  const TableStamp stamp = look.stamps.Of(name);
  const auto count = look.counts.find(name);
  const bool counted = count != look.counts.end();
  if (!table.has_balance() || (counted && count->second.least >= kMostCountedRows))
    table.count_base.reset();
  if (counted) table.counted_at = look.at;
  // A count that met writes under way is made again.
  const bool cleared = counted && table.count_base && count->second.least == count->second.most &&
                       count->second.most <= *table.count_base + table.before_look.net();
  if (!table.has_balance() || (table.is_large() && !table.restoring()) || cleared)
    table.estimate_base += table.Balance(stamp);
  table.was_out_of_balance = table.Balance(stamp) != 0;

  if (table.looks_written > 0 || stamp.updated != table.stamp.updated)
    table.rows_when_written = stamp.rows;
  table.stamp = stamp;
  table.looks_written = std::max(0, table.looks_written - 1);
  table.looks_optimized = std::max(0, table.looks_optimized - 1);
}

}  // namespace keysieve::mysql

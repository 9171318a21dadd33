#pragma once

#include "base/back_off.h"
#include "base/mutex.h"
#include "db/mysql/binlog_rows.h"
#include "db/mysql/table_stamp.h"

namespace keysieve::mysql {

// Tells from a table's stamp that it was written with sql_log_bin = 0, as mysqldump and myloader
// do. The Dispatcher reports what the binlog has, and the StampWatch what the catalog has. What the
// first does not explain was hidden. It does no I/O. Thread-safe.
//
// A restore makes a table anew, and may fill it much later, while the application writes too. Then
// only the number of its rows shows the restore. So for an hour after a table is made, or shows a
// sign of a restore, it keeps a balance: the rows that the server estimates, less those that the
// log has added. That estimate also moves for other reasons. So when a small table is out of
// balance its rows are counted. A large one is scanned: at once if it is far out, and otherwise
// less and less often. A scan also sees the rows that are not yet committed.
class HiddenWrites {
 public:
  // What the server says at one look.
  struct Look {
    Stamps stamps;
    std::map<TableName, RowCount> counts;
    TimePoint at;
  };
  using Alarms = std::map<TableName, std::string>;  // With their reasons.

  // The feed begins to follow a table that had no sink. If this returns true, the caller counts its
  // rows, catches up and calls Counted(). All of that comes before the table's scan.
  bool Begin(const TableName& name, const TableStamp& stamp, TimePoint now);
  void Counted(const TableName& name, const RowCount& count);

  // Returns true if the server has opened the table anew, so that it may be another one.
  bool OnRows(const TableName& name, const RowsEvent& event);
  void OnCascade(const TableName& name);
  // An empty table name stands for the whole schema.
  void OnRedefined(const std::set<TableName>& names, bool dropped);
  void OnOptimized(const std::set<TableName>& names);

  bool WasMadeAnew(const TableName& name, const TableStamp& stamp) const;
  // Whether the log has had a write to it, since Begin() or in the last two looks.
  bool WasWritten(const TableName& name) const;

  // A look at the `followed` tables takes these steps. Their stamps are read after the first. If
  // MayRaiseAlarms(), the feed must catch up before the last two.
  void StartLook(const std::set<TableName>& followed, TimePoint now);
  std::vector<TableName> TablesToCount(const Look& look) const;
  bool MayRaiseAlarms(const Look& look) const;
  void CaughtUp();
  Alarms EndLook(const Look& look);

 private:
  // Rows that the log has told of since Begin(), while the table has a balance.
  struct Logged {
    int64_t inserts = 0;
    int64_t deletes = 0;
    int64_t net() const { return inserts - deletes; }
  };
  struct Table {
    bool restoring() const { return followed_at < restoring_until; }
    bool has_balance() const { return restoring() || followed_at < young_until; }
    bool is_large() const { return !count_base && stamp.rows >= kMostCountedRows / 2; }
    int64_t inserts() const { return inserts_after_look.value_or(logged.inserts); }
    int64_t Balance(const TableStamp& now) const;

    TableStamp stamp;
    int64_t rows_when_written = 0;
    uint64_t id = 0;  // In the log's table maps.
    bool in_look = false;
    TimePoint followed_at;
    bool redefined = false;   // By the last logged statement about it, which was not a DROP.
    int looks_written = 0;    // Until a logged write has surely shown in the stamp.
    int looks_optimized = 0;  // The same for an OPTIMIZE, which changes all of it.

    TimePoint young_until;
    TimePoint restoring_until;
    TimePoint surely_restored_at;
    Logged logged;
    Logged before_look;
    std::optional<int64_t> inserts_after_look;
    int64_t estimate_base = 0;
    std::optional<int64_t> count_base;  // The most rows that it has besides those of `logged`.
    bool was_out_of_balance = false;
    TimePoint counted_at;

    bool owes_scan = false;
    TimePoint scan_after;
    TimePoint filled_at;  // When it was last made anew, or far out of balance.
    BackOff scans{std::chrono::seconds(1), std::chrono::hours(1)};
  };
  enum class Sign {
    kNone,
    kCommit,
    kSmallEstimate,
    kEstimate,
    kRows,
    kMadeAnew
  };  // The surest last.

  static bool StaysOutOfBalance(const Table& table, const TableStamp& stamp);
  static bool NeedsCount(const Table& table, const TableStamp& stamp);
  static Sign SignOf(const TableName& name, const Table& table, const Look& look);
  static bool IsWorthAScan(const Table& table, Sign doubt, TimePoint now);
  static bool ScanIsDue(Table& table, TimePoint now);
  static void Advance(const TableName& name, Table& table, const Look& look);

  mutable Mutex mutex_;
  std::map<TableName, Table> tables_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::mysql

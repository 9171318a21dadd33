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
// A restore makes a table anew, and may fill it much later, while the application writes too. Only
// the estimate of its rows shows that, and the estimate also moves for other reasons. So it counts
// only for a while after a surer sign.
class HiddenWrites {
 public:
  using Alarms = std::map<TableName, std::string>;  // With their reasons.

  // The feed begins to follow a table that had no sink. The stamp is from before its scan.
  void Begin(const TableName& name, const TableStamp& stamp, TimePoint now);

  // Returns true if the server has opened the table anew, so that it may be another one.
  bool OnRows(const TableName& name, const RowsEvent& event);
  void OnCascade(const TableName& name);
  // An empty table name stands for the whole schema.
  void OnRedefined(const std::set<TableName>& names, bool dropped);
  void OnOptimized(const std::set<TableName>& names);

  bool WasMadeAnew(const TableName& name, const TableStamp& stamp) const;
  // Whether the log has had a write to it, since Begin() or in the last two looks.
  bool WasWritten(const TableName& name) const;

  // A look at the `followed` tables. Their stamps are read after StartLook(). If those raise
  // alarms, the feed must catch up before EndLook(), which has the last word.
  void StartLook(const std::set<TableName>& followed, TimePoint now);
  bool MayRaiseAlarms(const Stamps& stamps, TimePoint now) const;
  Alarms EndLook(const Stamps& stamps, TimePoint now);

 private:
  struct Table {
    TableStamp stamp;
    int64_t rows_when_written = 0;
    uint64_t id = 0;  // In the log's table maps.
    bool in_look = false;
    bool redefined = false;      // By the last logged statement about it, which was not a DROP.
    int looks_written = 0;       // Until a logged write has surely shown in the stamp.
    int looks_optimized = 0;     // The same for an OPTIMIZE, which changes all of it.
    int64_t logged_net = 0;      // Rows, since `stamp`. Counted only while it is being restored.
    int64_t logged_in_look = 0;  // Rows that the look's stamp may or may not have.
    int64_t logged_in_last_look = 0;
    bool owes_scan = false;
    TimePoint restoring_until;
    TimePoint followed_at;
    TimePoint scan_after;
    BackOff scans{std::chrono::seconds(1), std::chrono::hours(1)};
  };
  enum class Sign { kNone, kCommit, kEstimate, kRows, kMadeAnew };

  static Sign SignOf(const Table& table, const TableStamp& stamp, bool restoring);

  mutable Mutex mutex_;
  std::map<TableName, Table> tables_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::mysql

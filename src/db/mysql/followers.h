#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "db/mysql/binlog_decoder.h"
#include "db/mysql/key_column.h"
#include "guard/change_feed.h"

namespace keysieve::mysql {

// A table whose changes cascade to ours. The binlog has no rows for a cascade.
struct Ancestor {
  TableName name;  // With an empty table name, any table.
  bool on_delete = false;
  bool on_update = false;
};

// Turns decoded events into changes for the sinks that follow their tables. Thread-safe.
class Followers final : public BinlogListener {
 public:
  struct Watch {
    TableName name;
    bool names_ignore_case = false;
    std::optional<KeyColumn> key;
    std::vector<Ancestor> ancestors;
  };

  // Following takes two steps, with the table's schema read in between. A change of schema after
  // the first step is a loss, and makes the second do nothing.
  void Expect(ChangeSink& sink, const TableName& name);
  void Begin(ChangeSink& sink, Watch watch);
  void Remove(ChangeSink& sink);
  bool empty();
  // Tells the sinks, also those that begin later, that the events so far end at `position`.
  void OnPosition(const LogPosition& position);

  void OnRows(const RowsEvent& event) override;
  void OnStatement(const StatementEffect& effect) override;
  void OnGap(const std::string& reason) override;

 private:
  // Calls `visit` for each follower. If that fails, the follower has lost changes and is dropped.
  void ForEach(const std::function<Status(ChangeSink&, const Watch&)>& visit);

  std::mutex mutex_;  // Guards all below.
  std::map<ChangeSink*, Watch> watches_;
  LogPosition last_reached_;
  std::optional<LogPosition> position_;  // The same, unless a change has come since.
};

}  // namespace keysieve::mysql

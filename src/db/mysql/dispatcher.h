#pragma once

#include <vector>

#include "db/mysql/binlog_decoder.h"
#include "db/subscribers.h"

namespace keysieve::mysql {

// A table whose changes cascade to ours. The binlog has no rows for a cascade.
struct Ancestor {
  TableName name;  // With an empty table name, any table.
  bool on_delete = false;
  bool on_update = false;
};

struct Watch {
  TableName name;
  bool names_ignore_case = false;
  KeyColumn key;
  std::vector<Ancestor> ancestors;
};

// Turns decoded events into changes for the sinks of the feed or of a replay. Only the thread that
// decodes calls the On...() methods; any thread calls the others.
class Dispatcher final : public Subscribers<std::string, Watch>, public BinlogListener {
 public:
  // Following takes two steps, with the table's schema read in between. A change of schema after
  // the first step is a gap, and makes the second do nothing.
  void Expect(ChangeSink& sink, const TableName& name);
  void Begin(ChangeSink& sink, Watch watch);

  // Tells the sinks, also those that begin later, that the events so far end at `position`.
  void OnPosition(const LogPosition& position);
  void OnRows(const RowsEvent& event) override;
  void OnStatement(const StatementEffect& effect) override;
  void OnGap(const std::string& reason) override;

 private:
  LogPosition last_reached_;
};

}  // namespace keysieve::mysql

#pragma once

#include <atomic>
#include <set>
#include <vector>

#include "db/mysql/binlog_decoder.h"
#include "db/mysql/hidden_writes.h"
#include "db/subscribers.h"

namespace keysieve::mysql {

// A table whose changes cascade to ours. The binlog has no rows for a cascade.
struct Ancestor {
  TableName name;  // With an empty table name, any table.
  bool on_delete = false;
  std::set<size_t> columns;  // An update cascades if it changes the column at such a position.
  bool has_hidden_period = false;  // Which a new column moves, even one that is added last.
  // Its shape is not known, so every update and delete counts. The Dispatcher sets this too.
  mutable bool any_change = false;
};

// Its names are folded.
struct Watch {
  TableName name;
  LoggedKey key;
  std::vector<Ancestor> ancestors;
  TableStamp stamp;
};

// Turns decoded events into changes for the sinks of the feed or of a replay. Only the thread that
// decodes calls the On...() methods; any thread calls the others.
class Dispatcher final : public Subscribers<TableName, Watch>, public BinlogListener {
 public:
  // As Names::Fold(). Without one, names are compared as they are.
  using Fold = std::function<Result<std::string>(std::string_view name, unsigned collation)>;

  // As StampWatch::Peek().
  using Peek = std::function<std::optional<TableStamp>(const TableName&)>;

  explicit Dispatcher(Fold fold = nullptr, Peek peek = nullptr)
      : fold_(std::move(fold)), peek_(std::move(peek)) {}

  // Following takes two steps, with the table's schema read in between. A change of schema after
  // the first step is a gap, and makes the second do nothing. The first gives the second's
  // `ticket`.
  uint64_t Expect(ChangeSink& sink, const TableName& name);
  void Begin(ChangeSink& sink, Watch watch, uint64_t ticket = 0);

  // The tables that a sink has begun with.
  std::set<TableName> Followed();
  HiddenWrites& hidden_writes() { return hidden_writes_; }
  void ReportGapOf(const TableName& name, const std::string& reason);
  void ReportTable(const TableName& name);

  // Tells the sinks, also those that begin later, that the events so far end at `position`.
  void OnPosition(const LogPosition& position);
  void OnRows(const RowsEvent& event) override;
  void OnStatement(const StatementEffect& effect) override;
  void OnGap(const std::string& reason) override;

 private:
  Result<TableName> Folded(const TableName& name, unsigned schema_collation,
                           unsigned table_collation) const;
  Result<std::set<TableName>> Meanings(const std::vector<TableName>& names,
                                       unsigned collation) const;
  Status Apply(const StatementEffect& effect);

  const Fold fold_;
  const Peek peek_;
  HiddenWrites hidden_writes_;
  std::atomic<uint64_t> reshapes_ = 0;  // Statements that may have altered some table.
  LogPosition last_reached_;
  std::set<TableName> system_views_;  // Those that were seen to be made in the mysql schema.
};

}  // namespace keysieve::mysql

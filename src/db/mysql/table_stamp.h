#pragma once

#include <map>
#include <set>

#include "db/mysql/connection.h"
#include "db/mysql/sql_lexer.h"
#include "db/table_pattern.h"

// What the server's catalog tells of writes to a table, whether or not they were logged.
namespace keysieve::mysql {

// Times are in seconds, by the server's clock.
struct TableStamp {
  uint64_t created = 0;  // Also by an ALTER or an OPTIMIZE. 0 if there is no such table.
  uint64_t updated = 0;  // By a commit, even one whose insert was ignored. 0 if not known.
  // An estimate. It moves with each insert and delete, before their commit and not always back
  // after a rollback, and it jumps when the server samples the table anew.
  int64_t rows = 0;
  uint64_t read_at = 0;
};

struct Stamps {
  TableStamp Of(const TableName& name) const {
    return tables.contains(name) ? tables.at(name) : TableStamp();
  }

  std::map<TableName, TableStamp> tables;  // By folded names.
  uint64_t now = 0;
  std::string executed_gtids;
  bool skipped_gtids = false;  // The server has been told of transactions that it did not log.
};

// A test of information_schema's rows, which holds for at least these tables and those that match.
std::string IsAnyTable(const std::set<TableName>& names,
                       std::span<const TablePattern> patterns = {});

// In one statement, for at least these tables and those that match. `executed_gtids` are those of
// the last call, if there was one.
Result<Stamps> ReadStamps(Connection& connection, const std::set<TableName>& names,
                          std::span<const TablePattern> patterns = {},
                          const std::optional<std::string>& executed_gtids = {},
                          std::optional<Duration> timeout = {});

inline constexpr int64_t kMostCountedRows = 50'000;

// A table's rows with and without the writes that are under way. It stops at kMostCountedRows.
struct RowCount {
  int64_t least = INT64_MAX;
  int64_t most = 0;
};

// In one round trip, which the server ends after a third of a second.
Result<std::map<TableName, RowCount>> CountFewRows(Connection& connection,
                                                   const std::vector<TableName>& names);

}  // namespace keysieve::mysql

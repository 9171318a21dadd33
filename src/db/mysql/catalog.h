#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/index.h"
#include "db/mysql/columns.h"
#include "db/mysql/table_stamp.h"

// What the server lists of tables, for DescribeTable(). A statement on information_schema costs far
// more than its rows do, so many tables share each.
namespace keysieve::mysql {

struct CatalogEntry {
  TableName name;
  std::string definition;  // SHOW CREATE TABLE.
  std::string engine;
  std::string type;  // "BASE TABLE"
  TableStamp stamp;  // From before its columns were read.
  std::vector<ColumnInfo> columns;
  std::vector<Index> indexes;  // The B-trees that a SELECT can use, the primary key first.
};

// One for each name. It is an error, with the fix, unless the table exists and may be read. It
// waits for an ALTER that has been logged to become visible.
std::vector<Result<CatalogEntry>> ReadCatalog(Connection& connection,
                                              std::span<const TableName> names);

// `error`, or that the table is locked if the last statement ran out of time.
Error LockedOr(const Connection& connection, const TableName& name, Error error);

}  // namespace keysieve::mysql

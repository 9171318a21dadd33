#pragma once

#include <string>
#include <vector>

#include "db/mysql/connection.h"
#include "db/mysql/dispatcher.h"

// Finds which changes to other tables can cascade to a table, for DescribeTable(). The binlog has
// no rows for a cascade, so the Dispatcher watches for those changes in their place.
namespace keysieve::mysql {

struct ForeignKey {
  enum class Action { kNone, kCascade, kSet };

  // Columns are as Names::FoldColumn() gives them.
  std::vector<std::string> columns;
  TableName parent;
  std::vector<std::string> referenced;
  Action on_delete = Action::kNone;
  Action on_update = Action::kNone;
};

Result<std::vector<ForeignKey>> ReadForeignKeys(Connection& connection, const TableName& table);
// The same, given its SHOW CREATE TABLE.
Result<std::vector<ForeignKey>> ForeignKeysIn(Connection& connection, const std::string& definition,
                                              const TableName& table);

// All tables whose changes can cascade to the table that has `keys`, however far away. One that
// may not be read is followed by "any table", since those behind it are unknown.
Result<std::vector<Ancestor>> FindAncestors(Connection& connection,
                                            const std::vector<ForeignKey>& keys);

}  // namespace keysieve::mysql

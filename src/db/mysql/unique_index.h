#pragma once

#include <string>

#include "db/mysql/table.h"

// The unique index by which DescribeTable() has a key read and scanned.
namespace keysieve::mysql {

// The index and the column of each unique index that covers all of one column, the primary first.
Result<Rows> UniqueColumns(Connection& connection, const TableName& name);

// The name of the column's index. If it has none, the error says how to make one.
Result<std::string> FindUniqueIndex(Connection& connection, const TableName& name,
                                    const std::string& column);

}  // namespace keysieve::mysql

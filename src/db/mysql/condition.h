#pragma once

#include "db/mysql/columns.h"
#include "db/mysql/table.h"

namespace keysieve::mysql {

// Gives the table its `where`, unless that could change on this server without a logged change to
// the row. For DescribeTable().
Status DescribeCondition(Connection& connection, Condition condition,
                         std::span<const ColumnInfo> columns, Table& table);

}  // namespace keysieve::mysql

#pragma once

#include "db/postgres/columns.h"
#include "db/postgres/table.h"

namespace keysieve::postgres {

// Gives the table its `where`, unless that could change on this server without a logged change to
// the row. For DescribeTable().
Status DescribeCondition(Connection& connection, const Condition& condition,
                         std::span<const ColumnInfo> columns, Table& table);

}  // namespace keysieve::postgres

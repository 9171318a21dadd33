#pragma once

#include "db/index.h"
#include "db/mysql/columns.h"
#include "db/mysql/table.h"

// The index by which DescribeTable() has a key read and scanned.
namespace keysieve::mysql {

// The B-trees that a SELECT can use, the primary key first.
Result<std::vector<Index>> ReadIndexes(Connection& connection, const TableName& name);

// Needs the table's `key` and `parts`. If no index serves, the error says how to make one.
Status DescribeIndex(Connection& connection, std::span<const ColumnInfo> columns, Table& table);

}  // namespace keysieve::mysql

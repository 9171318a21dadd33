#pragma once

#include "db/sqlite/table.h"

// The index by which DescribeTable() has a key read and scanned.
namespace keysieve::sqlite {

// By name, and then the rowid. The triggers' text depends on that order.
Result<std::vector<Index>> ReadIndexes(Connection& connection, const std::string& table);

// Needs the names of the table's `key`, and its `where`. Gives each part its collation. If no index
// serves, the error says how to make one.
Status DescribeIndex(Connection& connection, Table& table);

}  // namespace keysieve::sqlite

#pragma once

#include "db/postgres/table.h"

namespace keysieve::postgres {

// A step of DescribeTable(). Picks a unique index of the key, and words the table's comparisons so
// that reads and scans use it, whatever its collation, operator class and order. Fails if no index
// finds all the rows that the column's own = does. `type` is the one whose operators the column
// has.
Status MatchKeyIndex(Connection& connection, const std::string& type, Table& table);

}  // namespace keysieve::postgres

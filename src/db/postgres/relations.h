#pragma once

#include "db/postgres/table.h"

namespace keysieve::postgres {

// A step of DescribeTable(). Finds the relations that hold the table's rows, and whether a feed can
// follow them without missing a row or breaking the application's writes.
Status DescribeRelations(Connection& connection, Table& table);

}  // namespace keysieve::postgres

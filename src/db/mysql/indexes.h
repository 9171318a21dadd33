#pragma once

#include "db/mysql/table.h"

// The index by which DescribeTable() has a key read and scanned.
namespace keysieve::mysql {

// Needs the table's `key` and `parts`. If no index serves, the error says how to make one.
Status DescribeIndex(Connection& connection, const CatalogEntry& entry, Table& table);

}  // namespace keysieve::mysql

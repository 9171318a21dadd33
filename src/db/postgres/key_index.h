#pragma once

#include "db/index.h"
#include "db/postgres/table.h"

// The index by which DescribeTable() has a key read and scanned.
namespace keysieve::postgres {

// An expression over pg_index that tells an index from those that would not serve in its place.
// REINDEX keeps it.
inline constexpr std::string_view kIndexShape =
    "hashtext(concat_ws(' ', indisunique, indkey, indclass, indcollation, indoption, "
    "regexp_replace(indpred::text, ':location -?\\d+', '', 'g')))";

// The valid B-trees. `table` is quoted, with its schema.
Result<std::vector<Index>> ReadIndexes(Connection& connection, const std::string& table);

// Needs the table's `key`, `parts` and `where`. Words its SQL so that it can use the index. If no
// index serves, the error says how to make one.
Status DescribeIndex(Connection& connection, Table& table);

}  // namespace keysieve::postgres

#pragma once

#include <set>
#include <string>

#include "db/postgres/table.h"

// How the feed notices changes of a table that its stream is silent about.
namespace keysieve::postgres {

// An expression that changes with each of them: to the table that the expression `name` names, to
// its columns and their types, to the tables above and below it, and to its publication.
std::string FingerprintOf(std::string_view name);

// A step of DescribeTable(). Finds the `mutable_types` within these types, which are given by id.
Status DescribeTypes(Connection& connection, std::span<const std::string> types, Table& table);

// An expression that changes whenever one of these `mutable_types` does.
std::string StampOfTypes(const std::set<std::string>& types);

}  // namespace keysieve::postgres

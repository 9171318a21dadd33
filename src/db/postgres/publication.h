#pragma once

#include <set>
#include <string>

#include "db/postgres/table.h"

// The publication `keysieve`, which all daemons on a database share. The feed adds its tables to
// it. Tables are quoted, with their schema.
namespace keysieve::postgres {

// The statement that would publish the table; empty if it is published. Fails with the statement
// for an owner to run, if this role may not.
Result<std::string> StatementToPublish(Connection& connection, const Table& table);

// Each act of publishing has a mark of its own. These are the ones that cover the table, and all
// that stand.
Result<std::set<std::string>> PublishedAs(Connection& connection, const std::string& table);
Result<std::set<std::string>> AllPublished(Connection& connection);

// An expression that changes with every change that the feed is silent about: to the table that the
// expression `name` names, to its columns, their enums' labels, its partitions and publication.
std::string FingerprintOf(std::string_view name);

}  // namespace keysieve::postgres

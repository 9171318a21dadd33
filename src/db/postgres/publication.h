#pragma once

#include <set>
#include <string>

#include "db/postgres/table.h"

// What the catalog says of the publication `keysieve`, which all daemons on a database share.
// Tables are quoted, with their schema.
namespace keysieve::postgres {

// What is left to do before a stream can have a table's changes.
struct Unpublished {
  std::string sql;       // Empty if nothing is.
  bool allowed = false;  // Whether this role may run it.
  // For an operator, each with its SQL. The steps of several tables can be run one after another,
  // leaving out those that repeat.
  std::vector<std::string> advice;
  std::string full_identity;  // The SQL of the advice that `sql` leaves out, as it locks the table.
};

Result<Unpublished> FindUnpublished(Connection& connection, const Table& table);
// Only the publication itself, without which a stream fails.
Result<Unpublished> FindUnpublished(Connection& connection);

// Each act of publishing has a mark of its own. These are the ones that cover the table, and all
// that stand.
Result<std::set<std::string>> PublishedAs(Connection& connection, const std::string& table);
Result<std::set<std::string>> AllPublished(Connection& connection);

// As Database::Uninstall().
Status DropPublication(Connection& connection, const std::function<void(const std::string&)>& ran);

}  // namespace keysieve::postgres

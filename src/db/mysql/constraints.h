#pragma once

#include <set>
#include <string>
#include <vector>

#include "db/mysql/connection.h"
#include "db/mysql/dispatcher.h"

// A table's foreign keys and JSON checks, for DescribeTable().
namespace keysieve::mysql {

struct ForeignKey {
  std::vector<std::string> columns;
  Ancestor parent;  // With the kinds of change that alter our rows.
  bool cascades_updates = false;
};

struct Constraints {
  std::vector<ForeignKey> foreign_keys;
  std::set<std::string> json_columns;  // MariaDB's JSON is text with a check.
};

// From SHOW CREATE TABLE: MariaDB's information_schema hides these from one who may only SELECT.
Result<Constraints> ReadConstraints(Connection& connection, const TableName& table);

// All tables whose changes can cascade to the table that has `constraints`, however far away. If
// one of them may not be read, so that those behind it are unknown, "any table" is among them.
Result<std::vector<Ancestor>> FindAncestors(Connection& connection, const Constraints& constraints);

}  // namespace keysieve::mysql

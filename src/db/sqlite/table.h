#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/sqlite/connection.h"
#include "db/table.h"

// Reads a table's schema from an SQLite file, for its source, its feed and its triggers.
namespace keysieve::sqlite {

struct UniqueIndex {
  struct Part {
    std::string column;  // Empty for an expression.
    std::string collation;
  };
  std::vector<Part> parts;
  bool partial = false;
};

// Names are spelled as the schema spells them.
struct Table : SqlTable {
  std::string name;
  std::string collation;                    // That the key is compared by.
  std::vector<UniqueIndex> unique_indexes;  // An INTEGER PRIMARY KEY is among them.

  // The key of a stored value. SQLite lets a column hold values of other types, and NULL; no
  // lookup can match those.
  std::optional<Key> KeyOf(const Value& value) const;
};

Result<TableOutline> OutlineTable(Connection& connection, const std::string& wanted);
Result<Table> DescribeTable(Connection& connection, const TableSpec& spec);

}  // namespace keysieve::sqlite

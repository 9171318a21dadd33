#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/row_writer.h"
#include "db/sqlite/connection.h"
#include "guard/source.h"

namespace keysieve::sqlite {

struct UniqueIndex {
  struct Part {
    std::string column;  // Empty for an expression.
    std::string collation;
  };
  std::vector<Part> parts;
  bool partial = false;
};

// A guarded table's schema. Names are spelled as the schema spells them.
struct Table {
  struct Column {
    std::string name;
    ValueKind kind;
  };

  std::string file;
  std::string name;
  std::string key;
  std::string collation;  // That the key is compared by.
  KeyCodec codec{KeyType::kInteger};
  std::vector<Column> served;
  std::vector<UniqueIndex> unique_indexes;  // An INTEGER PRIMARY KEY is among them.

  // The key of a stored value. SQLite lets a column hold values of other types, and NULL; no
  // lookup can match those.
  std::optional<Key> KeyOf(const Value& value) const;
};

Result<TableOutline> OutlineTable(Connection& connection, const std::string& wanted);
Result<Table> DescribeTable(Connection& connection, const TableSpec& spec);

}  // namespace keysieve::sqlite

#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/collation.h"
#include "db/mysql/dispatcher.h"
#include "db/table.h"

// Reads a table's schema from the server, for its source, its feed and the checks.
namespace keysieve::mysql {

// How a served column is stored, as far as that decides how it is read.
struct Storage {
  enum class Size { kShort, kLong, kUnbounded };

  Size size = Size::kShort;
  bool transcoded = false;   // It is text, and not in UTF-8.
  bool binary_json = false;  // MySQL's JSON.
};

struct Table : SqlTable {
  TableName name;
  std::string key_type;       // With its collation.
  std::string charset;        // Of a text key.
  std::string key_collation;  // Of a text key, as FullCollationName() gives it.
  WireType key_wire_type = WireType::kInteger;
  std::vector<Storage> storage;  // For each of `served`.
  KeyColumn key_column;
  std::shared_ptr<const Collation> collation;  // Of a text key, if supported.
  std::vector<Ancestor> ancestors;
};

// The WHERE clause that picks the table in information_schema.
std::string Where(const TableName& name);

Result<TableOutline> OutlineTable(Connection& connection, const TableName& name);
Result<Table> DescribeTable(Connection& connection, const TableName& name, const TableSpec& spec,
                            Collations& collations);

}  // namespace keysieve::mysql

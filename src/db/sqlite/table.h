#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/sqlite/connection.h"
#include "db/table.h"
#include "db/table_pattern.h"

// Reads a table's schema from an SQLite file, for its source, its feed and its triggers.
namespace keysieve::sqlite {

// Names are spelled as the schema spells them.
struct Table : SqlTable {
  std::string name;
  std::string file;
  std::vector<std::string> collations;  // That each part of the key is compared by.
  std::vector<Index> indexes;           // The rowid is among them, as one without a name.
  std::set<std::string> generated;      // Columns.
  std::set<std::string> defaulted;      // Columns in which OR REPLACE turns NULL into the default.

  // The key of a stored value, for one part. SQLite lets a column hold values of other types, and
  // NULL; no lookup can match those.
  std::optional<Key> PartOf(size_t part, const Value& value) const;
};

// The SQL for Table::PartOf().
std::string IsOfType(const std::string& value, const KeyCodec& codec);

// Those that can be guarded.
Result<std::vector<std::string>> AllTables(Connection& connection);
std::vector<TablePattern> ParsePatterns(std::span<const std::string> patterns);
std::vector<std::string> Matching(std::vector<std::string> tables,
                                  std::span<const TablePattern> patterns);

Result<TableOutline> OutlineTable(Connection& connection, const std::string& wanted);
Result<Table> DescribeTable(Connection& connection, const TableSpec& spec);

}  // namespace keysieve::sqlite

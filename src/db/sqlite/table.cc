#include "db/sqlite/table.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "key/text_rule.h"

namespace keysieve::sqlite {
namespace {

bool Mentions(const std::string& type, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](auto word) { return Lower(type).find(word) != std::string::npos; });
}

constexpr const char* kRowid = "_rowid_";

// By SQLite's rules for a column's affinity.
std::optional<KeyType> KeyTypeOf(const std::string& type) {
  if (Mentions(type, {"int"})) return KeyType::kInteger;
  if (Mentions(type, {"char", "clob", "text"})) return KeyType::kText;
  if (Mentions(type, {"blob"})) return KeyType::kBinary;
  return std::nullopt;
}

// The SQL for Table::KeyOf(): it keeps a scan's page from being filled with values that are no
// keys.
std::string IsOfType(const std::string& key, KeyType type) {
  if (type == KeyType::kInteger) {
    return Cat("(typeof(", key, ") = 'integer' OR ", key, " = -9223372036854775808)");
  }
  return Cat("typeof(", key, ") = ", type == KeyType::kText ? "'text'" : "'blob'");
}

// The kind for a column's text and numbers. A blob is binary in any column.
ValueKind ValueKindOf(const std::string& type) {
  if (Mentions(type, {"json"})) return ValueKind::kJson;
  return Mentions(type, {"decimal", "numeric"}) ? ValueKind::kText : ValueKind::kNumber;
}

TextRule::Order OrderOf(const std::string& collation) {
  using enum TextRule::Order;
  if (collation == "nocase") return kAsciiCaseless;
  if (collation == "rtrim") return kUnpadded;
  return collation == "binary" ? kBytes : kUnknown;
}

Result<std::string> FindTable(Connection& connection, const std::string& wanted) {
  constexpr const char* kTables = R"sql(
    SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0
    AND name NOT LIKE 'sqlite%' AND name != 'keysieve_log' ORDER BY 1)sql";
  KS_ASSIGN(const auto names, connection.Strings(kTables));
  for (const std::string& name : names) {
    if (EqualsIgnoringCase(name, wanted)) return name;
  }
  return Error{Cat("the SQLite file has no table ", Quote(wanted, '"'),
                   " (views and virtual tables cannot be guarded); ",
                   names.empty() ? "it has no tables" : "its tables are ", Join(names, ", "))};
}

Result<std::vector<UniqueIndex>> UniqueIndexes(Connection& connection, const std::string& table) {
  std::vector<UniqueIndex> indexes;
  const std::array<Value, 1> name = {table};
  KS_TRY(connection.Query(
      "SELECT part.seqno, part.name, part.coll, list.partial FROM pragma_index_list(?1) AS list,"
      " pragma_index_xinfo(list.name) AS part WHERE list.\"unique\" AND part.key"
      " ORDER BY list.name, part.seqno",
      name, [&](const Row& row) {
        if (row.integer(0) == 0) indexes.push_back({.partial = row.integer(3) != 0});
        indexes.back().parts.push_back({row.text(1), Lower(row.text(2))});
      }));
  // A primary key that has no index is the rowid.
  KS_TRY(connection.Query(
      "SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0"
      " AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')",
      name, [&](const Row& row) { indexes.push_back({.parts = {{row.text(0), "binary"}}}); }));
  // Any other rowid can still be written by name.
  KS_TRY(connection.Query(
      "SELECT 1 FROM pragma_table_list(?1) WHERE NOT wr AND (NOT EXISTS"
      " (SELECT 1 FROM pragma_table_xinfo(?1) WHERE pk > 0)"
      " OR EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))",
      name, [&](const Row&) { indexes.push_back({.parts = {{kRowid, "binary"}}}); }));
  return indexes;
}

// The column's own collation, or that of its unique index if the column has none.
Result<std::string> KeyCollation(Connection& connection, const Table& table) {
  KS_ASSIGN(const std::string declared, connection.CollationOf(table.name, table.key));
  std::optional<std::string> indexed;
  for (const UniqueIndex& index : table.unique_indexes) {
    if (index.partial || index.parts.size() != 1 || index.parts[0].column != table.key) continue;
    if (index.parts[0].collation == Lower(declared)) return Lower(declared);
    if (Lower(declared) == "binary") indexed = index.parts[0].collation;
  }
  if (indexed) return *indexed;
  return NoUniqueIndex(table.name, table.key, Quote(table.name, '"'), '"');
}

// A table can need a collation or a function that only its application has, as when it is WITHOUT
// ROWID and its primary key has one.
Status CheckReadable(Connection& connection, const Table& table) {
  std::string select = "SELECT " + table.key_expression;
  for (const Column& column : table.served) select += ", " + column.expression;
  const Status read = connection.Execute(
      Cat(select, " FROM ", table.from, " WHERE ", table.key_expression, " = NULL"));
  if (read.ok()) return {};
  return Error{Cat("cannot read ", table.name, " (", read.error().message,
                   "); its primary key and served columns must need no collation or function that "
                   "only its application has")};
}

}  // namespace

std::optional<Key> Table::KeyOf(const Value& value) const {
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  const auto* text = std::get_if<std::string_view>(&value);
  const auto* blob = std::get_if<Blob>(&value);
  if (codec.is_integer()) {
    if (integer != nullptr) return KeyCodec::FromSigned(*integer);
    // The one whole number in range that an integer column keeps as a REAL.
    if (real != nullptr && *real == -0x1p63) return KeyCodec::FromSigned(INT64_MIN);
  }
  if (codec.type() == KeyType::kText && text != nullptr) return codec.FromStored(*text);
  if (codec.type() == KeyType::kBinary && blob != nullptr) return codec.FromStored(blob->bytes);
  return std::nullopt;
}

Result<TableOutline> OutlineTable(Connection& connection, const std::string& wanted) {
  KS_ASSIGN(const std::string name, FindTable(connection, wanted));
  KS_ASSIGN(auto columns, connection.Strings("SELECT name FROM pragma_table_xinfo(?1)", {name}));
  KS_ASSIGN(const auto primary,
            connection.Strings("SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0", {name}));
  if (primary.size() == 1) return TableOutline{std::move(columns), primary[0]};
  KS_ASSIGN(const auto indexes, UniqueIndexes(connection, name));
  const auto single = std::ranges::find_if(indexes, [](const UniqueIndex& index) {
    return index.parts.size() == 1 && !index.partial && index.parts[0].column != kRowid;
  });
  return TableOutline{std::move(columns), single == indexes.end() ? "" : single->parts[0].column};
}

Result<Table> DescribeTable(Connection& connection, const TableSpec& spec) {
  Table table;
  KS_ASSIGN(table.name, FindTable(connection, spec.table));
  std::vector<std::string> names;
  std::vector<std::string> types;
  const std::array<Value, 1> name = {table.name};
  KS_TRY(
      connection.Query("SELECT name, type FROM pragma_table_xinfo(?1)", name, [&](const Row& row) {
        names.push_back(row.text(0));
        types.push_back(row.text(1));
      }));
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(names, spec, table.name));
  for (const size_t i : chosen.served) {
    table.served.push_back({names[i], Quote(names[i], '"'), ValueKindOf(types[i])});
  }

  table.key = names[chosen.key];
  const auto type = KeyTypeOf(types[chosen.key]);
  if (!type) {
    return Error{Cat("column ", table.name, ".", table.key, " has ",
                     types[chosen.key].empty() ? "no type" : "type ", types[chosen.key],
                     "; a key in SQLite must be INTEGER, TEXT or BLOB")};
  }
  KS_ASSIGN(table.unique_indexes, UniqueIndexes(connection, table.name));
  KS_ASSIGN(table.collation, KeyCollation(connection, table));
  TextRule rule{.order = OrderOf(table.collation)};
  if (rule.order == TextRule::Order::kUnknown) {
    return Error{Cat("column ", table.name, ".", table.key, " has the collation ", table.collation,
                     ", which only its application knows; use BINARY, NOCASE or RTRIM")};
  }
  KS_ASSIGN(const auto file,
            connection.Strings("SELECT file FROM pragma_database_list WHERE name = 'main'"));
  table.from = Quote(table.name, '"');
  table.origin = Cat(table.from, " in ", file.at(0));
  table.key_expression = Cat(Quote(table.key, '"'), " COLLATE ", table.collation);
  table.condition = IsOfType(table.key_expression, *type);
  KS_ASSIGN(const auto encoding, connection.Strings("PRAGMA encoding", {}));
  // On the way into a UTF-16 file, U+FFFE and U+FFFF become U+FFFD.
  rule.inexact_with_noncharacters = encoding != std::vector<std::string>{"UTF-8"};
  table.codec = *type == KeyType::kText ? KeyCodec(rule) : KeyCodec(*type);
  KS_TRY(CheckReadable(connection, table));
  return table;
}

}  // namespace keysieve::sqlite

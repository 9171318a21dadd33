#include "db/sqlite/table.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "db/sqlite/indexes.h"
#include "key/text_rule.h"

namespace keysieve::sqlite {
namespace {

bool Mentions(const std::string& type, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](auto word) { return Lower(type).find(word) != std::string::npos; });
}

// By SQLite's rules for a column's affinity.
std::optional<KeyType> KeyTypeOf(const std::string& type) {
  if (Mentions(type, {"int"})) return KeyType::kInteger;
  if (Mentions(type, {"char", "clob", "text"})) return KeyType::kText;
  if (Mentions(type, {"blob"})) return KeyType::kBinary;
  return std::nullopt;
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
  KS_ASSIGN(const auto names, AllTables(connection));
  for (const std::string& name : names) {
    if (EqualsIgnoringCase(name, wanted)) return name;
  }
  return Error{Cat("the SQLite file has no table ", Quote(wanted, '"'),
                   " (views and virtual tables cannot be guarded); ",
                   names.empty() ? "it has no tables" : "its tables are ", Join(names, ", "))};
}

struct ColumnInfo {
  std::string name;
  std::string type;
  bool generated;
  bool nullable;
  std::string default_value;
};
using Columns = std::vector<ColumnInfo>;

Result<Columns> ReadColumns(Connection& connection, const std::string& table) {
  Columns columns;
  const std::array<Value, 1> name = {table};
  KS_TRY(connection.Query(
      "SELECT name, type, hidden, \"notnull\", dflt_value FROM pragma_table_xinfo(?1)", name,
      [&](const Row& row) {
        columns.push_back(
            {row.text(0), row.text(1), row.integer(2) != 0, row.integer(3) == 0, row.text(4)});
      }));
  return columns;
}

Status DescribeCondition(Connection& connection, const Condition& condition, const Columns& columns,
                         Table& table) {
  if (condition.pieces.empty()) return {};
  for (const size_t i : condition.columns()) {
    if (columns[i].generated) return UsesGeneratedColumn(columns[i].name);
  }
  table.SetCondition(condition, '"');
  const Status taken =
      connection.Execute(Cat("SELECT 1 FROM ", table.from, " WHERE ", table.where, " LIMIT 0"));
  return taken.ok() ? taken : BadCondition(table.name, taken.error());
}

Status DescribeCodec(Connection& connection, std::span<const KeyType> types, Table& table) {
  KS_ASSIGN(const auto encoding, connection.Strings("PRAGMA encoding", {}));
  std::vector<KeyCodec> codecs;
  std::vector<std::string> tests;
  for (size_t i = 0; i < types.size(); ++i) {
    // On the way into a UTF-16 file, U+FFFE and U+FFFF become U+FFFD.
    const TextRule rule{
        .order = OrderOf(table.collations[i]),
        .inexact_with_noncharacters = encoding != std::vector<std::string>{"UTF-8"}};
    if (rule.order == TextRule::Order::kUnknown) {
      return Error{Cat("column ", table.name, ".", table.key[i].name, " has the collation ",
                       table.collations[i],
                       ", which only its application knows; use BINARY, NOCASE or RTRIM")};
    }
    table.key[i].collation =
        table.collations[i] + (rule.inexact_with_noncharacters ? ", as UTF-16" : "");
    codecs.push_back(types[i] == KeyType::kText ? KeyCodec(rule) : KeyCodec(types[i]));
    tests.push_back(IsOfType(table.key[i].expression, codecs[i]));
  }
  // It keeps a scan's page from being filled with values that are no keys.
  table.is_a_key = Join(tests, " AND ");
  return SetCodec(std::move(codecs), table);
}

// A table can need a collation or a function that only its application has, as when it is WITHOUT
// ROWID and its primary key has one.
Status CheckReadable(Connection& connection, const Table& table) {
  std::string select = "SELECT " + table.KeyList();
  for (const Column& column : table.served) select += ", " + column.expression;
  const Status read = connection.Execute(Cat(select, " FROM ", table.from, " WHERE ",
                                             table.Matching(table.key[0].expression + " = NULL")));
  if (read.ok()) return {};
  return Error{Cat("cannot read ", table.name, " (", read.error().message,
                   "); its primary key and served columns must need no collation or function that "
                   "only its application has")};
}

}  // namespace

std::string IsOfType(const std::string& value, const KeyCodec& codec) {
  if (codec.is_integer()) {
    return Cat("(typeof(", value, ") = 'integer' OR ", value, " = -9223372036854775808)");
  }
  return Cat("typeof(", value, ") = ", codec.type() == KeyType::kText ? "'text'" : "'blob'");
}

std::optional<Key> Table::PartOf(size_t part, const Value& value) const {
  const KeyCodec& column = codec.parts()[part];
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  const auto* text = std::get_if<std::string_view>(&value);
  const auto* blob = std::get_if<Blob>(&value);
  if (column.is_integer()) {
    if (integer != nullptr) return KeyCodec::FromSigned(*integer);
    // The one whole number in range that an integer column keeps as a REAL.
    if (real != nullptr && *real == -0x1p63) return KeyCodec::FromSigned(INT64_MIN);
  } else if (column.type() == KeyType::kText) {
    if (text != nullptr) return column.FromStored(*text);
  } else if (blob != nullptr) {
    return column.FromStored(blob->bytes);
  }
  return std::nullopt;
}

Result<std::vector<std::string>> AllTables(Connection& connection) {
  return connection.Strings(R"sql(
    SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0
    AND name NOT LIKE 'sqlite%' AND name != 'keysieve_log' ORDER BY 1)sql");
}

std::vector<TablePattern> ParsePatterns(std::span<const std::string> patterns) {
  std::vector<TablePattern> parsed(patterns.size());
  for (size_t i = 0; i < patterns.size(); ++i) parsed[i].table = Lower(patterns[i]);
  return parsed;
}

std::vector<std::string> Matching(std::vector<std::string> tables,
                                  std::span<const TablePattern> patterns) {
  std::erase_if(tables, [patterns](const std::string& name) {
    return !MatchesAny(patterns, {.table = Lower(name), .in_default_schema = true});
  });
  return tables;
}

Result<TableOutline> OutlineTable(Connection& connection, const std::string& wanted) {
  KS_ASSIGN(const std::string name, FindTable(connection, wanted));
  KS_ASSIGN(const Columns columns, ReadColumns(connection, name));
  return OutlineOf(columns, ReadIndexes(connection, name));
}

Result<Table> DescribeTable(Connection& connection, const TableSpec& spec) {
  Table table;
  table.spec = spec;
  KS_ASSIGN(table.name, FindTable(connection, spec.table));
  KS_ASSIGN(const auto file,
            connection.Strings("SELECT file FROM pragma_database_list WHERE name = 'main'"));
  table.from = table.unhinted_from = Quote(table.name, '"');
  table.bare_name = table.name;
  table.file = file.at(0);
  table.origin = Cat(table.from, " in ", table.file);
  KS_ASSIGN(const Columns columns, ReadColumns(connection, table.name));
  for (const ColumnInfo& column : columns) {
    if (column.generated) table.generated.insert(column.name);
    if (!column.nullable && !column.default_value.empty()) table.defaulted.insert(column.name);
  }
  const std::vector<std::string> names = NamesOf(columns);
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(names, spec, table.name));
  table.row_error = chosen.row_error;
  for (const size_t i : chosen.served) {
    table.served.push_back({names[i], Quote(names[i], '"'), ValueKindOf(columns[i].type)});
  }

  std::vector<KeyType> types;
  for (const size_t i : chosen.key) {
    const std::string& declared = columns[i].type;
    const auto type = KeyTypeOf(declared);
    if (!type) {
      return Error{Cat("column ", table.name, ".", names[i], " has ",
                       declared.empty() ? "no type" : "type ", declared,
                       "; a key in SQLite must be INTEGER, TEXT or BLOB")};
    }
    types.push_back(type == KeyType::kBinary ? spec.binary_keys : *type);
    table.key.push_back({names[i]});
  }
  KS_TRY(DescribeCondition(connection, chosen.condition, columns, table));
  KS_TRY(DescribeIndex(connection, table));
  KS_TRY(DescribeCodec(connection, types, table));
  KS_TRY(CheckReadable(connection, table));
  return table;
}

}  // namespace keysieve::sqlite

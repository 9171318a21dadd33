#include "db/mysql/table.h"

#include <mysqld_error.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/mysql/followable.h"
#include "db/mysql/names.h"
#include "db/mysql/unique_index.h"
#include "key/text_rule.h"

namespace keysieve::mysql {
namespace {

struct ColumnInfo {
  std::string name;
  size_t position;
  std::string type;       // "int"
  std::string full_type;  // "int(10) unsigned"
  std::string charset;
  std::string collation;
  size_t max_length;
  bool generated;

  bool IsAnyOf(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type) > 0;
  }
  bool IsInteger() const { return IsAnyOf({"tinyint", "smallint", "mediumint", "int", "bigint"}); }
};

// Reading the table also waits for an ALTER that has been logged to become visible.
Status CheckReadable(Connection& connection, const TableName& name) {
  KS_ASSIGN(const Rows type,
            connection.Select("SELECT TABLE_TYPE FROM information_schema.TABLES" + Where(name)));
  if (type == Rows{{"VIEW"}})
    return Error{name.ToString() + " is a view; guard the table behind it"};
  Status read = connection.Query(Cat("SELECT 1 FROM ", name.Quoted(), " LIMIT 0"));
  // Grants on single columns do not allow this.
  if (read.ok()) read = connection.Select("SHOW CREATE TABLE " + name.Quoted()).status();
  if (read.ok()) return {};
  const unsigned code = connection.last_error();
  if (code == ER_NO_SUCH_TABLE || code == ER_BAD_DB_ERROR) {
    return Error{Cat("database ", name.schema, " has no table ", Quote(name.table, '"'))};
  }
  if (code != ER_TABLEACCESS_DENIED_ERROR && code != ER_DBACCESS_DENIED_ERROR) return read;
  return Error{Cat("table ", name.ToString(), " does not exist or may not be read; allow it with: ",
                   "GRANT SELECT ON ", name.Quoted(), " TO ", connection.server().account, ";")};
}

Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const TableName& name) {
  KS_TRY(CheckReadable(connection, name));
  KS_ASSIGN(const Rows rows,
            connection.Select(Cat("SELECT COLUMN_NAME, ORDINAL_POSITION, DATA_TYPE, COLUMN_TYPE,"
                                  " CHARACTER_SET_NAME, COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH,"
                                  " GENERATION_EXPRESSION FROM information_schema.COLUMNS",
                                  Where(name), " ORDER BY ORDINAL_POSITION")));
  std::vector<ColumnInfo> columns;
  for (const auto& row : rows) {
    columns.push_back({row[0], ParseNumber<size_t>(row[1]).value_or(1) - 1, row[2], row[3], row[4],
                       row[5], ParseNumber<size_t>(row[6]).value_or(0), !row[7].empty()});
  }
  return columns;
}

std::vector<std::string> NamesOf(const std::vector<ColumnInfo>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &ColumnInfo::name);
  return names;
}

// MariaDB's JSON is text with a check, which its information_schema hides from one who may only
// SELECT.
Result<std::set<std::string>> JsonColumns(Connection& connection, const TableName& table) {
  KS_ASSIGN(const auto row, connection.SelectOne("SHOW CREATE TABLE " + table.Quoted()));
  std::set<std::string> columns;
  for (SqlLexer sql(row.at(1)); sql.SkipPast("json_valid");) {
    if (sql.Take("(")) columns.insert(sql.TakeIdentifier());
  }
  return columns;
}

Column Serve(const ColumnInfo& column, const std::set<std::string>& json_columns) {
  Column served{column.name, Quote(column.name, '`'), ValueKind::kText};
  if (column.IsInteger() || column.IsAnyOf({"float", "double", "year", "bit"})) {
    served.kind = ValueKind::kNumber;
    if (column.IsAnyOf({"bit"})) served.expression += " + 0";
  } else if (column.type == "json" || json_columns.contains(column.name)) {
    served.kind = ValueKind::kJson;
  } else if (column.charset.empty() && !column.IsAnyOf({"decimal", "date", "time", "datetime",
                                                        "timestamp", "uuid", "inet4", "inet6"})) {
    served.kind = ValueKind::kBinary;
  }
  return served;
}

Storage StorageOf(const ColumnInfo& column) {
  constexpr size_t kShortCharacters = 1024;
  Storage storage{.transcoded = !column.charset.empty() && !IsUtf8Charset(column.charset),
                  .binary_json = column.type == "json"};
  if (column.IsAnyOf({"mediumtext", "longtext", "mediumblob", "longblob", "json", "geometry",
                      "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
                      "geomcollection", "geometrycollection"})) {
    storage.size = Storage::Size::kUnbounded;
  } else if (column.IsAnyOf({"text", "blob", "varchar", "varbinary"}) &&
             column.max_length > kShortCharacters) {
    storage.size = Storage::Size::kLong;
  }
  return storage;
}

// Before these versions, MariaDB compared UUIDs of different kinds wrongly (MDEV-35468), so that a
// condition on one could miss rows.
bool ComparesUuidsRightly(unsigned long version) {
  return version >= 110702 || (version / 100 == 1104 && version >= 110405) ||
         (version / 100 == 1011 && version >= 101111);
}

Status DescribeTextKey(Connection& connection, const ColumnInfo& column, Collations& collations,
                       Table& table) {
  table.charset = column.charset;
  table.key_collation = FullCollationName(column.collation);
  table.key_wire_type = column.type == "char" ? WireType::kChar : WireType::kVarchar;
  if (Collation::IsSupported(column.collation)) {
    KS_ASSIGN(table.collation, collations.Get(connection, column.charset, column.collation));
  } else {
    table.bypass_reason =
        Cat("the collation ", column.collation, " of ", table.name.ToString(), ".", column.name,
            " cannot be reproduced soundly, so every absent key is read; utf8mb4_unicode_ci, ",
            "utf8mb4_general_ci and utf8mb4_bin are among those that can");
  }
  const auto collation = table.collation;
  TextRule rule{.order = TextRule::Order::kUnknown};
  if (collation) {
    rule = {.order = TextRule::Order::kWeights, .weights = collation->weights()};
    // CHAR drops trailing spaces, and its indexes and = then disagree about them under NO PAD.
    rule.inexact_with_trailing_space = column.type == "char" && !rule.weights->pads;
  }
  table.codec = KeyCodec(rule, column.max_length);
  if (!IsUtf8Charset(column.charset)) {
    table.key_column.to_utf8 = [collation](std::string_view bytes) {
      return collation ? collation->ToUtf8(bytes) : std::nullopt;
    };
  }
  return {};
}

Status DescribeKey(Connection& connection, const ColumnInfo& column, Collations& collations,
                   Table& table) {
  table.key = column.name;
  table.key_expression = Quote(column.name, '`');
  table.key_type = Cat(column.full_type, " ", column.collation);
  table.key_column.position = column.position;
  if (column.IsInteger()) {
    table.key_column.is_unsigned = column.full_type.find("unsigned") != std::string::npos;
  } else if (column.IsAnyOf({"binary", "varbinary"})) {
    table.codec = KeyCodec(KeyType::kBinary);
    table.key_wire_type = WireType::kBinary;
    table.key_column.padded_bytes = column.type == "binary" ? column.max_length : 0;
  } else if (column.type == "uuid") {
    if (!ComparesUuidsRightly(connection.server().version)) {
      return Error{Cat("column ", table.name.ToString(), ".", column.name,
                       " is a UUID, and this version of MariaDB can miss rows when it compares "
                       "those (MDEV-35468); upgrade to 10.11.11, 11.4.5, 11.7.2 or later")};
    }
    table.codec = KeyCodec(KeyType::kUuid);
    table.key_wire_type = WireType::kUuid;
    table.key_column.padded_bytes = kUuidBytes;
  } else if (column.IsAnyOf({"char", "varchar"})) {
    return DescribeTextKey(connection, column, collations, table);
  } else {
    return Error{Cat("column ", table.name.ToString(), ".", column.name, " has type ", column.type,
                     "; a key must be an integer, CHAR, VARCHAR, BINARY, VARBINARY or UUID")};
  }
  return {};
}

}  // namespace

std::string Where(const TableName& name) {
  return Cat(" WHERE TABLE_SCHEMA = ", TextLiteral(name.schema),
             " AND TABLE_NAME = ", TextLiteral(name.table));
}

Result<TableOutline> OutlineTable(Connection& connection, const TableName& name) {
  KS_ASSIGN(const auto columns, ReadColumns(connection, name));
  KS_ASSIGN(const Rows unique, UniqueColumns(connection, name));
  return TableOutline{NamesOf(columns), unique.empty() ? "" : unique[0][1]};
}

Result<Table> DescribeTable(Connection& connection, const TableName& name, const TableSpec& spec,
                            Collations& collations) {
  KS_ASSIGN(const auto columns, ReadColumns(connection, name));
  KS_ASSIGN(const TableSpec resolved, ResolveColumns(connection, spec, NamesOf(columns)));
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(NamesOf(columns), resolved, name.ToString()));
  Table table;
  table.name = name;
  table.origin = Cat(name.Quoted(), " on ", connection.identity());
  KS_TRY(DescribeKey(connection, columns[chosen.key], collations, table));
  table.key_column.codec = table.codec;

  KS_ASSIGN(const std::string index, FindUniqueIndex(connection, name, table.key));
  // Without the hint, a long IN list can become a scan of the table.
  table.from = Cat(name.Quoted(), " FORCE INDEX (", Quote(index, '`'), ")");

  KS_ASSIGN(const auto json_columns, JsonColumns(connection, name));
  for (const size_t i : chosen.served) {
    table.served.push_back(Serve(columns[i], json_columns));
    table.storage.push_back(StorageOf(columns[i]));
  }
  KS_TRY(DescribeForFeed(connection, table));
  return table;
}

}  // namespace keysieve::mysql

#include "db/mysql/table.h"

#include <mysqld_error.h>

#include <algorithm>
#include <set>

#include "base/text.h"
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

struct ForeignKey {
  std::vector<std::string> columns;
  Ancestor parent;  // With the kinds of change that alter our rows.
  bool cascades_updates = false;
};

struct Constraints {
  std::vector<ForeignKey> foreign_keys;
  std::set<std::string> json_columns;  // MariaDB's JSON is text with a check.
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

// The index and the column of each unique index that covers all of one column, the primary first.
Result<Rows> UniqueColumns(Connection& connection, const TableName& name) {
  return connection.Select(
      Cat("SELECT INDEX_NAME, MIN(COLUMN_NAME) FROM information_schema.STATISTICS", Where(name),
          " AND NON_UNIQUE = 0 AND INDEX_TYPE = 'BTREE' AND ",
          connection.server().mariadb ? "IGNORED = 'NO'" : "IS_VISIBLE = 'YES'",
          " GROUP BY INDEX_NAME HAVING COUNT(*) = 1 AND COUNT(SUB_PART) = 0"
          " ORDER BY INDEX_NAME != 'PRIMARY', INDEX_NAME"));
}

std::vector<std::string> TakeColumnList(SqlLexer& sql) {
  std::vector<std::string> columns;
  sql.SkipPast("(");
  do {
    columns.push_back(sql.TakeIdentifier());
  } while (sql.Take(","));
  sql.SkipPast(")");
  return columns;
}

// From just after FOREIGN.
ForeignKey TakeForeignKey(SqlLexer& sql, const std::string& schema) {
  ForeignKey key{.columns = TakeColumnList(sql)};
  sql.SkipPast("REFERENCES");
  key.parent.name = sql.TakeTableName(schema);
  TakeColumnList(sql);
  while (!sql.done() && !sql.IsAnyOf({",", ")"})) {
    const bool on_update = sql.Is("UPDATE");
    const bool on_delete = sql.Is("DELETE");
    sql.Advance();
    const bool acts = sql.IsAnyOf({"CASCADE", "SET"});
    key.parent.on_delete |= on_delete && acts;
    key.parent.on_update |= on_update && acts;
    key.cascades_updates |= on_update && sql.Is("CASCADE");
  }
  return key;
}

// From SHOW CREATE TABLE: MariaDB's information_schema hides these from one who may only SELECT.
Result<Constraints> ReadConstraints(Connection& connection, const TableName& table) {
  KS_ASSIGN(const auto row, connection.SelectOne("SHOW CREATE TABLE " + table.Quoted()));
  Constraints constraints;
  for (SqlLexer sql(row.at(1)); !sql.done();) {
    if (sql.Take("FOREIGN")) {
      constraints.foreign_keys.push_back(TakeForeignKey(sql, table.schema));
    } else if (sql.Take("json_valid") && sql.Take("(")) {
      constraints.json_columns.insert(sql.TakeIdentifier());
    } else {
      sql.Advance();
    }
  }
  return constraints;
}

// All tables whose changes can cascade to the table that has `constraints`, however far away. If
// one of them may not be read, so that those behind it are unknown, "any table" is among them.
Result<std::vector<Ancestor>> FindAncestors(Connection& connection,
                                            const Constraints& constraints) {
  std::vector<Ancestor> ancestors;
  std::set<TableName> visited;
  for (std::vector<ForeignKey> keys = constraints.foreign_keys; !keys.empty();) {
    const Ancestor parent = keys.back().parent;
    keys.pop_back();
    if (!parent.on_delete && !parent.on_update) continue;
    ancestors.push_back(parent);
    if (!visited.insert(parent.name).second) continue;
    const Result<Constraints> further = ReadConstraints(connection, parent.name);
    if (further.ok()) {
      keys.insert(keys.end(), further->foreign_keys.begin(), further->foreign_keys.end());
    } else if (connection.last_error() == ER_TABLEACCESS_DENIED_ERROR) {
      ancestors.push_back({.on_delete = true, .on_update = true});
    } else if (connection.last_error() != ER_NO_SUCH_TABLE) {
      return further.error();
    }
  }
  return ancestors;
}

Column Serve(const ColumnInfo& column, const Constraints& constraints) {
  Column served{column.name, Quote(column.name, '`'), ValueKind::kText};
  if (column.IsInteger() || column.IsAnyOf({"float", "double", "year", "bit"})) {
    served.kind = ValueKind::kNumber;
    if (column.IsAnyOf({"bit"})) served.expression += " + 0";
  } else if (column.type == "json" || constraints.json_columns.contains(column.name)) {
    served.kind = ValueKind::kJson;
  } else if (column.charset.empty() && !column.IsAnyOf({"decimal", "date", "time", "datetime",
                                                        "timestamp", "uuid", "inet4", "inet6"})) {
    served.kind = ValueKind::kBinary;
  }
  return served;
}

Status DescribeTextKey(Connection& connection, const ColumnInfo& column, Collations& collations,
                       Table& table) {
  table.charset = column.charset;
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
    table.key_column.padded_bytes = column.type == "binary" ? column.max_length : 0;
  } else if (column.type == "uuid") {
    table.codec = KeyCodec(KeyType::kUuid);
    table.key_column.padded_bytes = kUuidBytes;
  } else if (column.IsAnyOf({"char", "varchar"})) {
    return DescribeTextKey(connection, column, collations, table);
  } else {
    return Error{Cat("column ", table.name.ToString(), ".", column.name, " has type ", column.type,
                     "; a key must be an integer, CHAR, VARCHAR, BINARY, VARBINARY or UUID")};
  }
  return {};
}

Result<std::string> WhyUnfollowable(Connection& connection, const TableName& name,
                                    const std::vector<ColumnInfo>& columns, const ColumnInfo& key,
                                    const Constraints& constraints) {
  const std::string sql = "SELECT ENGINE, TABLE_TYPE FROM information_schema.TABLES" + Where(name);
  KS_ASSIGN(const auto table, connection.SelectOne(sql));
  if (table[0] != "InnoDB") {
    return Cat("it uses the engine ", table[0], "; change that with: ALTER TABLE ", name.Quoted(),
               " ENGINE = InnoDB;");
  }
  if (table[1] != "BASE TABLE") return Cat("it is ", table[1]);
  if (key.generated) return "its key is a generated column";
  for (const ForeignKey& foreign : constraints.foreign_keys) {
    if (!foreign.cascades_updates || std::ranges::count(foreign.columns, key.name) == 0) continue;
    return Cat("its key follows ", foreign.parent.name.ToString(),
               " by ON UPDATE CASCADE, which is not logged; make that ON UPDATE RESTRICT");
  }
  for (const ColumnInfo& column : columns) {
    if (column.full_type.find(") /* mariadb-5.3") == std::string::npos) continue;
    return Cat("column ", column.name,
               " is in an old format whose size is not logged; upgrade it with: ",
               "SET GLOBAL mysql56_temporal_format = ON; ALTER TABLE ", name.Quoted(), " FORCE;");
  }
  return "";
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
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(NamesOf(columns), spec, name.ToString()));
  Table table;
  table.name = name;
  table.origin = Cat(name.Quoted(), " on ", connection.identity());
  KS_TRY(DescribeKey(connection, columns[chosen.key], collations, table));
  table.key_column.codec = table.codec;

  KS_ASSIGN(const Rows unique, UniqueColumns(connection, name));
  const auto index = std::ranges::find(unique, table.key, [](const auto& row) { return row[1]; });
  if (index == unique.end()) {
    return NoUniqueIndex(name.table, table.key, name.Quoted(), '`');
  }
  // Without the hint, a long IN list can become a scan that locks other rows.
  table.from = Cat(name.Quoted(), " FORCE INDEX (", Quote((*index)[0], '`'), ")");

  KS_ASSIGN(const Constraints constraints, ReadConstraints(connection, name));
  for (const size_t i : chosen.served) table.served.push_back(Serve(columns[i], constraints));
  KS_ASSIGN(table.ancestors, FindAncestors(connection, constraints));
  KS_ASSIGN(const std::string why,
            WhyUnfollowable(connection, name, columns, columns[chosen.key], constraints));
  if (!why.empty()) table.unfollowable = Cat("cannot follow ", name.ToString(), ": ", why);
  return table;
}

}  // namespace keysieve::mysql

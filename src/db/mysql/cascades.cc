#include "db/mysql/cascades.h"

#include <mysqld_error.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "db/mysql/names.h"
#include "db/mysql/table.h"

namespace keysieve::mysql {
namespace {

using Action = ForeignKey::Action;

Result<std::vector<std::string>> TakeColumnList(SqlLexer& sql, Names& names) {
  std::vector<std::string> columns;
  sql.SkipPast("(");
  do {
    KS_ASSIGN(columns.emplace_back(), names.FoldColumn(sql.TakeIdentifier()));
  } while (sql.Take(","));
  sql.SkipPast(")");
  return columns;
}

// From just after FOREIGN.
Result<ForeignKey> TakeForeignKey(SqlLexer& sql, const std::string& schema, Names& names) {
  ForeignKey key;
  KS_ASSIGN(key.columns, TakeColumnList(sql, names));
  sql.SkipPast("REFERENCES");
  KS_ASSIGN(key.parent, names.Fold(sql.TakeTableName(schema)));
  KS_ASSIGN(key.referenced, TakeColumnList(sql, names));
  while (!sql.done() && !sql.IsAnyOf({",", ")"})) {
    Action& action = sql.Is("UPDATE") ? key.on_update : key.on_delete;
    const bool names_event = sql.IsAnyOf({"UPDATE", "DELETE"});
    sql.Advance();
    if (names_event && sql.Is("CASCADE")) action = Action::kCascade;
    if (names_event && sql.Is("SET")) action = Action::kSet;
  }
  return key;
}

struct Parent {
  Ancestor ancestor;
  bool denied = false;
  std::vector<ForeignKey> keys;
  std::map<std::string, size_t> positions;  // Of the columns that are not generated.
  std::optional<size_t> row_end;            // Under system versioning, a delete is an update of it.
};

Status ReadPositions(Connection& connection, Parent& parent) {
  const std::string where = Where(parent.ancestor.name);
  KS_ASSIGN(const Rows columns,
            connection.Select("SELECT COLUMN_NAME, ORDINAL_POSITION, GENERATION_EXPRESSION"
                              " FROM information_schema.COLUMNS" +
                              where));
  KS_ASSIGN(const Rows type,
            connection.Select("SELECT TABLE_TYPE FROM information_schema.TABLES" + where));
  parent.ancestor.any_change = columns.empty() || type.empty();
  // Unless they are declared, row_start and row_end come after the other columns.
  parent.ancestor.has_hidden_period = type == Rows{{"SYSTEM VERSIONED"}};
  if (parent.ancestor.has_hidden_period) parent.row_end = columns.size() + 1;
  Names names(connection);
  for (const auto& column : columns) {
    const size_t position = ParseNumber<size_t>(column[1]).value_or(1) - 1;
    KS_ASSIGN(const std::string name, names.FoldColumn(column[0]));
    if (column[2].empty()) parent.positions[name] = position;
    if (column[2] != "ROW END") continue;
    parent.row_end = position;
    parent.ancestor.has_hidden_period = false;
  }
  return {};
}

Result<Parent> ReadParent(Connection& connection, const TableName& name) {
  Parent parent{.ancestor = {.name = name, .any_change = true}};
  auto keys = ReadForeignKeys(connection, name);
  if (!keys.ok()) {
    const unsigned code = connection.last_error();
    parent.denied = code == ER_TABLEACCESS_DENIED_ERROR || code == ER_DBACCESS_DENIED_ERROR;
    if (parent.denied || code == ER_NO_SUCH_TABLE || code == ER_BAD_DB_ERROR) return parent;
    return keys.error();
  }
  parent.keys = std::move(*keys);
  KS_TRY(ReadPositions(connection, parent));
  return parent;
}

// A change that reaches the guarded table: of a column, or without one, the delete of a row.
struct Cause {
  TableName table;
  std::string column;

  auto operator<=>(const Cause&) const = default;
};

void AddCausesOfDelete(const ForeignKey& key, std::vector<Cause>& causes) {
  if (key.on_delete == Action::kCascade) causes.push_back({key.parent, ""});
}

void AddCausesOfUpdate(const ForeignKey& key, std::vector<Cause>& causes) {
  if (key.on_delete == Action::kSet) causes.push_back({key.parent, ""});
  if (key.on_update == Action::kNone) return;
  for (const std::string& column : key.referenced) causes.push_back({key.parent, column});
}

// Has the parent's ancestor watch for `cause`, and adds what can bring that about in turn.
void Trace(const Cause& cause, Parent& parent, std::vector<Cause>& causes) {
  Ancestor& ancestor = parent.ancestor;
  if (cause.column.empty()) {
    ancestor.on_delete = true;
    if (parent.row_end) ancestor.columns.insert(*parent.row_end);
    for (const ForeignKey& key : parent.keys) AddCausesOfDelete(key, causes);
    return;
  }
  const auto column = parent.positions.find(cause.column);
  const bool plain = column != parent.positions.end();
  if (plain) ancestor.columns.insert(column->second);
  ancestor.any_change |= !plain;
  for (const ForeignKey& key : parent.keys) {
    if (!plain || std::ranges::count(key.columns, cause.column) > 0) AddCausesOfUpdate(key, causes);
  }
}

}  // namespace

// From SHOW CREATE TABLE: MariaDB's information_schema hides these from one who may only SELECT.
Result<std::vector<ForeignKey>> ReadForeignKeys(Connection& connection, const TableName& table) {
  KS_ASSIGN(const auto row, connection.SelectOne("SHOW CREATE TABLE " + table.Quoted()));
  return ForeignKeysIn(connection, row.at(1), table);
}

Result<std::vector<ForeignKey>> ForeignKeysIn(Connection& connection, const std::string& definition,
                                              const TableName& table) {
  Names names(connection);
  std::vector<ForeignKey> keys;
  for (SqlLexer sql(definition); sql.SkipPast("FOREIGN");) {
    KS_ASSIGN(keys.emplace_back(), TakeForeignKey(sql, table.schema, names));
  }
  return keys;
}

Result<std::vector<Ancestor>> FindAncestors(Connection& connection,
                                            const std::vector<ForeignKey>& keys) {
  std::vector<Cause> causes;
  for (const ForeignKey& key : keys) {
    AddCausesOfDelete(key, causes);
    AddCausesOfUpdate(key, causes);
  }
  std::map<TableName, Parent> parents;
  for (std::set<Cause> traced; !causes.empty();) {
    const Cause cause = std::move(causes.back());
    causes.pop_back();
    if (!traced.insert(cause).second) continue;
    if (!parents.contains(cause.table)) {
      KS_ASSIGN(parents[cause.table], ReadParent(connection, cause.table));
    }
    Trace(cause, parents[cause.table], causes);
  }
  std::vector<Ancestor> ancestors;
  for (const auto& [name, parent] : parents) {
    ancestors.push_back(parent.ancestor);
    if (parent.denied) ancestors.push_back({.any_change = true});
  }
  return ancestors;
}

}  // namespace keysieve::mysql

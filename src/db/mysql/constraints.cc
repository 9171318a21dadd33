#include "db/mysql/constraints.h"

#include <mysqld_error.h>

namespace keysieve::mysql {
namespace {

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

}  // namespace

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

}  // namespace keysieve::mysql

#include "db/mysql/statement.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

// For statements that hold nothing but table names and a few keywords.
StatementEffect EveryName(SqlLexer& sql, std::string_view schema) {
  StatementEffect effect;
  while (!sql.done()) {
    if (sql.Take(",") || sql.Take("TO") || sql.Take("TABLE")) continue;
    effect.tables.push_back(sql.TakeTableName(schema));
  }
  return effect;
}

// CREATE TABLE or ALTER TABLE, from the table's name on. Tables that it only refers to, after LIKE
// or REFERENCES, are not changed.
StatementEffect Definition(SqlLexer& sql, std::string_view schema, bool creates) {
  StatementEffect effect{.tables = {sql.TakeTableName(schema)}, .reshapes = creates};
  while (!sql.done()) {
    if (sql.Take("TABLE")) {  // EXCHANGE PARTITION ... WITH TABLE, and MariaDB's CONVERT.
      effect.tables.push_back(sql.TakeTableName(schema));
      effect.writes_rows |= creates;  // Or the short form of a SELECT.
    } else if (sql.Take("RENAME")) {
      if (sql.IsAnyOf({"COLUMN", "INDEX", "KEY"})) continue;
      if (sql.IsAnyOf({"TO", "AS", "="})) sql.Advance();
      effect.tables.push_back(sql.TakeTableName(schema));
      effect.relinks = true;
    } else if (sql.Take("VALUES")) {  // A query can call a function that writes.
      effect.writes_rows |= !sql.IsAnyOf({"LESS", "IN"});
    } else if (sql.Take("DROP")) {
      effect.reshapes |=
          !sql.IsAnyOf({"INDEX", "KEY", "FOREIGN", "CONSTRAINT", "CHECK", "DEFAULT"});
    } else {
      effect.relinks |= sql.Is("REFERENCES");
      effect.reshapes |= sql.IsAnyOf({"FIRST", "AFTER", "VERSIONING"});
      effect.writes_rows |= sql.Is("SELECT");
      sql.Advance();
    }
  }
  return effect;
}

// CREATE, ALTER, DROP or RENAME.
StatementEffect Ddl(SqlLexer& sql, std::string_view schema) {
  const bool creates = sql.Is("CREATE");
  const bool defines = creates || sql.Is("ALTER");
  const bool renames = sql.Is("RENAME");
  const bool drops = sql.Is("DROP");
  bool destroys = drops;
  bool temporary = false;
  // A sequence is a table, and can replace one.
  for (; !sql.IsAnyOf({"TABLE", "TABLES", "SEQUENCE", "VIEW", "INDEX", "DATABASE", "SCHEMA"});
       sql.Advance()) {
    if (sql.done()) return {.writes_rows = true};
    if (sql.IsAnyOf({"TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "USER", "ROLE", "SERVER",
                     "TABLESPACE", "PACKAGE", "INSTANCE", "LOGFILE", "REFERENCE", "LIBRARY"})) {
      return {};
    }
    destroys |= sql.Is("REPLACE");
    temporary |= sql.Is("TEMPORARY");
  }
  if (sql.Take("INDEX")) {
    sql.SkipPast("ON");
    return {.tables = {sql.TakeTableName(schema)}};
  }
  const bool whole_schema = sql.IsAnyOf({"DATABASE", "SCHEMA"});
  const bool view = sql.Is("VIEW");
  sql.Advance();
  const bool conditional = sql.Take("IF") && sql.SkipPast("EXISTS");
  if (view)
    return defines ? StatementEffect{.views = {sql.TakeTableName(schema)}} : StatementEffect{};
  if (whole_schema) {
    if (!destroys) return {};
    return {.tables = {{sql.TakeIdentifier(), ""}}, .drops = true, .reshapes = true};
  }
  StatementEffect effect = defines ? Definition(sql, schema, creates) : EveryName(sql, schema);
  effect.if_missing = creates && conditional && !destroys;
  effect.drops = drops;
  effect.relinks |= renames;
  effect.reshapes |= destroys;
  if (temporary) effect.tables.clear();
  return effect;
}

// Whether the rest of a statement can reach neither another table nor a stored function.
bool StaysInItsTable(SqlLexer& sql) {
  for (bool qualified = false; !sql.done();) {
    if (sql.IsAnyOf({"FROM", "TABLE", "JOIN", "USING"})) return false;
    // Before "(", any other word may name a stored function. So may these functions' names, if a
    // space follows them.
    const bool keyword = sql.IsAnyOf({"VALUES", "IN", "AND", "OR", "NOT", "WHERE", "SELECT", "IF",
                                      "CURRENT_TIMESTAMP", "UTC_TIMESTAMP"});
    const bool built_in =
        sql.touches_parenthesis() &&
        sql.IsAnyOf({"NOW", "SYSDATE", "CURDATE", "CURTIME", "UNIX_TIMESTAMP", "FROM_UNIXTIME",
                     "DATE_ADD", "DATE_SUB", "CAST", "CONCAT", "IFNULL", "COALESCE", "GREATEST",
                     "LEAST", "ROUND", "FLOOR", "UUID", "NAME_CONST"});
    const bool may_be_function = sql.IsWord() && (qualified || !(keyword || built_in));
    qualified = sql.Is(".");
    sql.Advance();
    if (may_be_function && sql.Is("(")) return false;
  }
  return true;
}

// INSERT, REPLACE, UPDATE or DELETE, on a server that does not say what the statement opened. Only
// in the mysql schema does the text tell, because no trigger can be made there. Clouds keep their
// heartbeats in it, and write them as statements.
StatementEffect Dml(SqlLexer& sql, std::string_view schema) {
  const bool updates = sql.Is("UPDATE");
  const bool deletes = sql.Is("DELETE");
  sql.Advance();
  while (sql.IsAnyOf({"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO"})) sql.Advance();
  if (deletes && !sql.Take("FROM")) return {.writes_rows = true};
  const TableName table = sql.TakeTableName(schema);
  bool alone = true;
  if (updates) {
    alone = sql.Take("SET");
  } else if (deletes) {
    alone = sql.done() || sql.IsAnyOf({"WHERE", "ORDER", "LIMIT"});
  } else {
    if (sql.Take("(")) {
      while (!sql.IsAnyOf({"SELECT", "WITH"}) && (sql.IsWord() || sql.Is(","))) sql.Advance();
      alone = sql.Take(")");
    }
    sql.Take("VALUE");
  }
  if (table.schema != "mysql" || !alone || !StaysInItsTable(sql)) return {.writes_rows = true};
  return {.written = {table}};
}

StatementEffect WritesTo(const std::vector<std::string>& schemas) {
  StatementEffect effect{.writes_rows = schemas.empty()};
  for (const std::string& schema : schemas) effect.written.push_back({schema, ""});
  return effect;
}

StatementEffect Read(SqlLexer& sql, const LoggedStatement& statement) {
  const std::string_view schema = statement.default_schema;
  while (sql.Take("SET")) {
    if (sql.IsAnyOf({"PASSWORD", "DEFAULT"})) return {};
    // MariaDB's SET STATEMENT name = value FOR statement.
    if (!sql.Take("STATEMENT") || !sql.SkipPast("FOR")) return {.writes_rows = true};
  }
  if (sql.done() || sql.IsAnyOf({"BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA",
                                 "FLUSH", "GRANT", "REVOKE"})) {
    return {};
  }
  if (sql.Take("OPTIMIZE")) return {.optimized = EveryName(sql, schema).tables};
  if (sql.Take("ANALYZE")) {  // MariaDB's ANALYZE UPDATE runs the update.
    return {.writes_rows = !sql.IsAnyOf({"TABLE", "TABLES"})};
  }
  if (sql.Take("TRUNCATE") || sql.Take("REPAIR")) return EveryName(sql, schema);
  if (sql.IsAnyOf({"CREATE", "ALTER", "DROP", "RENAME"})) return Ddl(sql, schema);
  if (sql.IsAnyOf({"INSERT", "REPLACE", "UPDATE", "DELETE"}))
    return statement.opened_schemas ? WritesTo(*statement.opened_schemas) : Dml(sql, schema);
  return {.writes_rows = true};
}

// Empty if the server cannot have read the text by `syntax`.
std::optional<StatementEffect> ReadAs(const LoggedStatement& statement, const Syntax& syntax) {
  SqlLexer sql(statement.sql, syntax);
  StatementEffect effect = Read(sql, statement);
  effect.collation = statement.syntax.collation;
  return sql.misread() ? std::nullopt : std::optional(std::move(effect));
}

}  // namespace

StatementEffect EffectOf(const LoggedStatement& statement) {
  std::optional<StatementEffect> effect = ReadAs(statement, statement.syntax);
  // The server writes some statements itself, in UTF-8, and logs them under the client's charset.
  if (statement.syntax.has_ascii_second_bytes() && IsUtf8(statement.sql)) {
    Syntax utf8 = statement.syntax;
    utf8.collation = kUtf8Collation;
    const std::optional<StatementEffect> other = ReadAs(statement, utf8);
    if (effect && other && effect != other) return {.writes_rows = true};
    if (!effect) effect = other;
  }
  return effect.value_or(StatementEffect{.writes_rows = true});
}

}  // namespace keysieve::mysql

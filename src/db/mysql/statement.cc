#include "db/mysql/statement.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

// A statement is in its client's charset, and the server may ignore the case of names. So this
// errs towards a match. `ours` is UTF-8.
bool MayBeSameName(std::string_view written, std::string_view ours, bool known_utf8) {
  const auto count = [](std::string_view name, uint8_t lowest, uint8_t highest) {
    return static_cast<size_t>(std::ranges::count_if(
        name, [=](uint8_t byte) { return byte >= lowest && byte <= highest; }));
  };
  if (EqualsIgnoringCase(written, ours)) return true;
  if (count(written, 0x80, 0xff) == 0 || count(ours, 0x80, 0xff) == 0) return false;
  // CJK has no case, and takes a byte less a character in its own charsets.
  const size_t cjk = count(ours, 0xe3, 0xed);
  return cjk != count(ours, 0xc0, 0xff) || !IsUtf8(written) ||
         (!known_utf8 && written.size() == ours.size() - cjk);
}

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
StatementEffect Definition(SqlLexer& sql, std::string_view schema) {
  StatementEffect effect{.tables = {sql.TakeTableName(schema)}};
  while (!sql.done()) {
    if (sql.Take("TABLE")) {  // EXCHANGE PARTITION ... WITH TABLE, and MariaDB's CONVERT.
      effect.tables.push_back(sql.TakeTableName(schema));
    } else if (sql.Take("RENAME")) {
      if (sql.IsAnyOf({"COLUMN", "INDEX", "KEY"})) continue;
      if (sql.IsAnyOf({"TO", "AS", "="})) sql.Advance();
      effect.tables.push_back(sql.TakeTableName(schema));
      effect.relinks = true;
    } else {
      effect.relinks |= sql.Is("REFERENCES");
      effect.writes_rows |= sql.Is("SELECT");  // It can call a function that writes.
      sql.Advance();
    }
  }
  return effect;
}

// CREATE, ALTER, DROP or RENAME.
StatementEffect Ddl(SqlLexer& sql, std::string_view schema) {
  const bool defines = sql.IsAnyOf({"CREATE", "ALTER"});
  const bool renames = sql.Is("RENAME");
  bool destroys = sql.Is("DROP");
  bool temporary = false;
  for (; !sql.IsAnyOf({"TABLE", "TABLES", "INDEX", "DATABASE", "SCHEMA"}); sql.Advance()) {
    if (sql.done()) return {.writes_rows = true};
    if (sql.IsAnyOf({"VIEW", "TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "USER", "ROLE", "SERVER",
                     "TABLESPACE", "SEQUENCE", "PACKAGE", "INSTANCE", "LOGFILE", "REFERENCE",
                     "LIBRARY"})) {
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
  sql.Advance();
  if (sql.Take("IF")) sql.SkipPast("EXISTS");
  if (whole_schema) {
    return destroys ? StatementEffect{.tables = {{sql.TakeIdentifier(), ""}}} : StatementEffect{};
  }
  StatementEffect effect = defines ? Definition(sql, schema) : EveryName(sql, schema);
  effect.relinks |= renames;
  if (temporary) effect.tables.clear();
  return effect;
}

}  // namespace

bool StatementEffect::Touches(const TableName& name) const {
  return std::ranges::any_of(tables, [&](const TableName& changed) {
    return MayBeSameName(changed.schema, name.schema, known_utf8) &&
           (changed.table.empty() || MayBeSameName(changed.table, name.table, known_utf8));
  });
}

StatementEffect EffectOf(std::string_view text, std::string_view default_schema) {
  SqlLexer sql(text);
  while (sql.Take("SET")) {
    if (sql.IsAnyOf({"PASSWORD", "DEFAULT"})) return {};
    // MariaDB's SET STATEMENT name = value FOR statement.
    if (!sql.Take("STATEMENT") || !sql.SkipPast("FOR")) return {.writes_rows = true};
  }
  if (sql.done() || sql.IsAnyOf({"BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT", "RELEASE", "XA",
                                 "FLUSH", "OPTIMIZE", "GRANT", "REVOKE"})) {
    return {};
  }
  if (sql.Take("ANALYZE")) {  // MariaDB's ANALYZE UPDATE runs the update.
    return {.writes_rows = !sql.IsAnyOf({"TABLE", "TABLES"})};
  }
  if (sql.Take("TRUNCATE") || sql.Take("REPAIR")) return EveryName(sql, default_schema);
  if (sql.IsAnyOf({"CREATE", "ALTER", "DROP", "RENAME"})) return Ddl(sql, default_schema);
  return {.writes_rows = true};
}

}  // namespace keysieve::mysql

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "db/mysql/sql_lexer.h"

namespace keysieve::mysql {

// A statement that was logged as text.
struct LoggedStatement {
  std::string_view sql;
  std::string_view default_schema;
  Syntax syntax;
  // MySQL lists the schemas of all tables that it opened, also through views, triggers and
  // functions. Empty if there were too many, or if a foreign key refers to one of those tables.
  std::optional<std::vector<std::string>> opened_schemas;
};

// What such a statement may have done. The decoder asks, for the Dispatcher. An empty table name
// means the whole schema.
struct StatementEffect {
  // It may have written rows, to any table: triggers and views hide which. Whatever is not known
  // to be harmless counts as this.
  bool writes_rows = false;
  // It may have written rows to these, and to no others unless one of them is a view.
  std::vector<TableName> written;
  // Tables that it may have made, altered, emptied, renamed or dropped.
  std::vector<TableName> tables;
  std::vector<TableName> views;  // That it made.
  std::vector<TableName> optimized;
  bool drops = false;       // `tables`.
  bool if_missing = false;  // It changed none of `tables` that existed.
  bool relinks = false;     // It may have renamed them or given them foreign keys.
  bool reshapes = false;    // It may have moved their columns.
  // Each name is either in this collation's charset, or in UTF-8 because the server wrote it.
  unsigned collation = kUtf8Collation;

  bool operator==(const StatementEffect&) const = default;
};

StatementEffect EffectOf(const LoggedStatement& statement);

}  // namespace keysieve::mysql

#pragma once

#include <string_view>
#include <vector>

#include "db/mysql/sql_lexer.h"

namespace keysieve::mysql {

// What a statement that was logged as text may have done. The decoder asks, for the Dispatcher.
struct StatementEffect {
  // It may have written rows, to any table: triggers and views hide which. Whatever is not known
  // to be harmless counts as this.
  bool writes_rows = false;
  // Tables whose rows or schema it may have changed. An empty table name means the whole schema.
  std::vector<TableName> tables;
  // It may have renamed those tables or given them foreign keys.
  bool relinks = false;
  bool known_utf8 = false;  // The names are in the charset of the client that sent it.

  bool Touches(const TableName& name) const;
};

StatementEffect EffectOf(std::string_view sql, std::string_view default_schema);

}  // namespace keysieve::mysql

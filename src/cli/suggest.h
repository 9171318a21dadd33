#pragma once

#include <string>
#include <vector>

#include "db/database.h"

namespace keysieve {

// The guard that `keysieve init` proposes for a table.
struct Suggestion {
  std::vector<std::string> key;
  std::string where;                 // If the table seems to keep its deleted rows.
  bool needs_where = false;          // As only a partial index has the key.
  std::vector<std::string> columns;  // To serve.
  std::vector<std::string> secrets;  // The other columns.
};

// `key` is a column, or several with commas between. If it is empty, the indexes decide. All that
// is proposed has been tried on the database.
Result<Suggestion> Suggest(Database& database, const std::string& table, const std::string& key);

}  // namespace keysieve

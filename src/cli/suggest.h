#pragma once

#include <string>
#include <vector>

#include "cli/key_form.h"
#include "cli/soft_deletes.h"

namespace keysieve {

// The guard that `keysieve init` proposes for a table.
struct Suggestion {
  std::vector<std::string> key;
  KeyForm key_form = KeyForm::kNotBinary;
  std::string passed_over;  // Why the key that the indexes suggest first was not taken.
  SoftDeletes soft_deletes;
  bool needs_where = false;  // As only a partial index has the key.
  std::vector<std::string> other_columns;
  std::vector<std::string> blockers;  // That `doctor` will find.
};

// `key` is a column, or several with commas between. If it is empty, the indexes decide. All that
// is proposed has been tried on the database.
Result<Suggestion> Suggest(Database& database, const std::string& table, const std::string& key);

}  // namespace keysieve

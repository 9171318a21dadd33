#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace keysieve {

// A guard's `where`. The database evaluates it, and keysieve only makes sure that it cannot change
// unless its row does. So it may hold nothing but the row's columns, literals and comparisons. The
// config checks that much, and each database's DescribeTable() checks the columns.
struct Condition {
  struct Token {
    enum class Kind { kSql, kColumn, kText, kNumber };
    Kind kind;
    std::string text;   // Without its quotes.
    size_t column = 0;  // Its position in the table, once ChooseColumns() has found it.
  };
  // One comparison, or one of the words and brackets between comparisons.
  using Piece = std::vector<Token>;

  // An empty text gives a condition without pieces.
  static Result<Condition> Parse(std::string_view text);

  std::set<size_t> columns() const;
  // In brackets, or empty. `quote` is what the database puts around names.
  std::string Sql(char quote) const;

  std::vector<Piece> pieces;
};

// Refuses a condition. `what` follows "where".
Error CanChangeUnlogged(std::string_view what);
Error UsesGeneratedColumn(std::string_view column);

}  // namespace keysieve

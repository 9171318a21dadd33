#pragma once

#include <span>

#include "base/result.h"
#include "query/tokens.h"

// The narrow grammar of statements that find nothing if one table has no row for them.
// docs/statements.md has it in words.
namespace keysieve::query {

struct Value {
  enum class Kind { kUnknown, kNull, kNumber, kText, kBytes };

  Kind kind = Kind::kUnknown;
  std::string text;  // TRUE is the number 1.
  bool is_parameter = false;
};

// In PostgreSQL, names that had no quotes are in lower case here.
struct ColumnName {
  std::string schema;  // These two may be empty.
  std::string table;
  std::string column;
};

// A condition. It is true of at least the rows that the SQL's is true of.
struct Term {
  enum class Kind {
    kOpaque,
    kAnd,
    kOr,
    kIn,  // Also a plain =.
    kCompare,
    kNull,
    kNotNull,
    kTrue,
    kFalse,
  };

  Kind kind = Kind::kOpaque;
  ColumnName column;
  std::string sign;  // As in "column SIGN values".
  std::vector<Value> values;
  std::vector<Term> terms;  // An AND has no AND among them.
};

struct TableUse {
  // The name by which columns refer to it.
  const std::string& exposed() const { return alias.empty() ? name : alias; }

  std::string schema;  // May be empty.
  std::string name;
  std::string alias;
};

struct Select {
  // Whether a column of that name, if `table` has one, is surely that table's.
  bool IsOf(const ColumnName& name, const TableUse& table, std::string_view column) const;

  Product product;
  std::vector<TableUse> tables;  // Joined so that each row of the result meets `where`.
  Term where;                    // An AND.
  bool counts = false;           // Its result has a row even if none matches.
};

// Without `parameters`, each is kUnknown. An error says what was not understood, and has no value
// in it.
Result<Select> ParseSelect(const std::vector<Token>& tokens, Product product,
                           const std::vector<Value>* parameters);

// Opaque if it is not understood.
Term ParseCondition(std::string_view sql, Product product);

}  // namespace keysieve::query

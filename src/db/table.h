#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "db/condition.h"
#include "guard/source.h"

// A guarded table's schema, as far as all databases agree. Each one's DescribeTable() fills it in,
// and SqlDatabase and SqlSource read it.
namespace keysieve {

// How a column's values appear in a row's JSON.
enum class ValueKind {
  kNumber,       // A string if it is not finite.
  kText,         // Base64 if it is not UTF-8.
  kJson,         // Text if it does not parse.
  kBinary,       // Base64.
  kSafeInteger,  // A string if it is beyond 2^53.
  kUuid,         // Bytes, in the guard's kind of UUID.
};

inline bool IsBytes(ValueKind kind) {
  return kind == ValueKind::kBinary || kind == ValueKind::kUuid;
}

struct Column {
  std::string name;
  std::string expression;  // That selects it.
  ValueKind kind;
};

struct KeyPart {
  std::string name;  // Of its column.
  std::string expression;
  std::string collation;  // Of text: all that decides how it is compared, in words.
};

// One of the columns by which a scan goes, with SQL that matches its index.
struct OrderColumn {
  void Reverse() {
    after = "<";
    order = " DESC";
  }

  std::string expression;
  size_t selected;  // Its place in the scan's rows.
  std::string equals = "=";
  std::string after = ">";
  std::string order;  // What follows it in ORDER BY.
};

// Which of a key's rows a statement selects.
enum class Pick {
  kFirst,  // By the primary key. None, if the table `tests_rows` and has none among its
           // MostTested() rows.
  kSome,   // All of them in that order. A result of MostRows() only says that they are too many.
};

struct SqlTable {
  // `quote` is what the database puts around names.
  void SetCondition(const Condition& condition, char quote);
  std::string KeyList() const;
  // What follows WHERE, for rows in the scan's `order`, and only those that meet the guard's
  // condition if `matching`. `last` is SQL for values of the first few of those columns. The rows
  // have all of them but the last, and come after that one.
  std::string RowsAfter(std::span<const std::string> last, bool matching) const;
  // What follows WHERE, for the rows that meet `sql` and the guard's condition.
  std::string Matching(const std::string& sql) const;
  // The same for one key, such that the database need not read very many of its rows.
  std::string MatchingFew(const std::string& is_key, Pick pick) const;
  // A SELECT of the rows of the key that `is_key` tests for. It reads few of them, however many
  // they are. After `columns` it gives the primary key, as keysieve_0, keysieve_1 and so on.
  std::string RowsOfKey(std::vector<std::string> columns, const std::string& is_key,
                        Pick pick) const;
  size_t MostRows(Pick pick) const;
  size_t MostTested() const;
  // Whether the key is unique and of one column, so that one IN reads many, and ranges have order.
  bool has_plain_key() const { return unique && key.size() == 1; }
  // Whether a scan passes over some rows of a key.
  bool skips_rows() const { return !unique && scan_from.empty(); }

  TableSpec spec;
  std::string bare_name;  // Without its schema or quotes.
  std::string origin;     // For Source::origin().
  std::vector<KeyPart> key;
  KeyCodec codec{KeyType::kInteger};
  std::vector<Column> served;
  std::string bypass_reason;
  std::string row_error;     // For Source::row_error().
  std::string unfollowable;  // Why no feed can or may follow it. Empty if one can.
  std::vector<std::string> warnings;

  bool unique = true;          // A key has at most one row, which is served as it is.
  bool ordered = true;         // The index has a key's first row first.
  bool partial_index = false;  // Only a statement with the condition can use it.
  bool tests_rows = false;     // The index cannot tell which of a key's rows meet the condition.
  std::set<std::string> where_columns;

  // Pieces of SQL.
  std::string from;           // What follows FROM.
  std::string unhinted_from;  // The same, leaving the choice of an index to the database.
  std::string scan_from;      // The same, if the scan goes by the primary key.
  std::string where;          // The guard's condition, or empty.
  std::string is_a_key;       // True of values that a request can ask for. May be empty.
  std::vector<OrderColumn> order;
  std::vector<std::string> primary;  // Its columns, if they are needed to order a key's rows.
};

// Of a key's parts, or of a database's own list of columns.
template <typename Columns>
std::vector<std::string> NamesOf(const Columns& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const auto& column : columns) names.push_back(column.name);
  return names;
}
// As errors name a key: "table.column" or "table(a, b)".
std::string KeyName(const std::string& table, std::span<const KeyPart> key);

// The columns that a guard asks for, as positions among the table's.
struct ChosenColumns {
  std::vector<size_t> key;
  std::vector<size_t> served;
  Condition condition;
  std::string row_error;  // Names a column to serve that the table lacks. `served` is the key then.
};

// An exact match of a name comes before one in another case. `table` is for the error.
Result<ChosenColumns> ChooseColumns(std::span<const std::string> names, const TableSpec& spec,
                                    const std::string& table);

// The last step of a description: sets the codec from those of the key's parts, and has rows show
// UUIDs.
Status SetCodec(std::vector<KeyCodec> parts, SqlTable& table);

inline ValueKind IntegerKind(const TableSpec& spec) {
  return spec.big_integers_as_strings ? ValueKind::kSafeInteger : ValueKind::kNumber;
}

// For a database that cannot scan a table by its primary key.
Status RequireIndexed(const TableSpec& spec);

// For a condition that the database does not take.
Error BadCondition(const std::string& table, const Error& cause);

// For a table that cannot be described now. Its guard keeps trying, and the others start.
Error TableIsLocked(const std::string& table);

// How long a scan keeps trying a statement that the server ends for its time, or for a lock.
struct ScanPatience {
  // Returns what the scan fails with, or success if it should try again.
  Status After(const Error& failure, bool met_lock, TimePoint first_try, TimePoint now) const;

  std::string table;
  TimePoint scan_began;
  Duration most;  // For one statement.
};

// For a read whose source was made when the key had another type or collation.
Error KeyHasChanged(const std::string& table, std::span<const KeyPart> key);

}  // namespace keysieve

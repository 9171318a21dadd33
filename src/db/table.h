#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "guard/source.h"

// A guarded table's schema, as far as all databases agree. Each one's DescribeTable() fills it in,
// and SqlDatabase and SqlSource read it.
namespace keysieve {

// How a column's values appear in a row's JSON.
enum class ValueKind {
  kNumber,  // A string if it is not finite.
  kText,    // Base64 if it is not UTF-8.
  kJson,    // Text if it does not parse.
  kBinary,  // Base64.
};

struct Column {
  std::string name;
  std::string expression;  // That selects it.
  ValueKind kind;
};

struct SqlTable {
  // What follows WHERE, for the rows in the order of their keys. `last` is the SQL for the key that
  // they come after, or empty for all.
  std::string RowsAfter(std::string_view last) const;

  std::string origin;  // For Source::origin().
  std::string key;     // The column's name.
  KeyCodec codec{KeyType::kInteger};
  std::vector<Column> served;
  std::string bypass_reason;
  std::string unfollowable;  // Why no feed can or may follow it. Empty if one can.
  std::vector<std::string> warnings;

  // Pieces of SQL.
  std::string key_expression;
  std::string from;       // What follows FROM.
  std::string condition;  // On the rows that a scan reads. May be empty.
  // What follows the key in a scan's WHERE and ORDER BY, so that they match its index.
  std::string greater = ">";
  std::string order;
};

// The columns that a guard asks for, as positions among the table's.
struct ChosenColumns {
  size_t key;
  std::vector<size_t> served;
};

// An exact match of a name comes before one in another case. `table` is for the error.
Result<ChosenColumns> ChooseColumns(std::span<const std::string> names, const TableSpec& spec,
                                    const std::string& table);

// For a table that cannot be described now. Its guard keeps trying, and the others start.
Error TableIsLocked(const std::string& table);
bool IsTableLocked(const Error& error);

// How long a scan keeps trying a statement that the server ends for its time, or for a lock.
struct ScanPatience {
  // Returns what the scan fails with, or success if it should try again.
  Status After(const Error& failure, bool met_lock, TimePoint first_try, TimePoint now) const;

  std::string table;
  TimePoint scan_began;
  Duration most;  // For one statement.
};

// For a read whose source was made when the key had another type or collation.
Error KeyHasChanged(const std::string& table, const std::string& column);

// Says how to give the column an index. `quote` is what the database puts around names.
Error NoUniqueIndex(const std::string& table, const std::string& column,
                    const std::string& quoted_table, char quote);

}  // namespace keysieve

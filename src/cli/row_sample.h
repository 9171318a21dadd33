#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "db/database.h"

namespace keysieve {

// A table's first rows in the order of a key, from which `init` learns how the table is used. The
// work does not grow with the table.
class RowSample {
 public:
  static constexpr size_t kMostRows = 1000;

  struct Value {
    enum class Kind { kNull, kBoolean, kNumber, kText };
    Kind kind;
    std::string text;
  };
  // By the ids of the rows' keys.
  using Values = std::map<std::string, Value>;

  static Result<RowSample> Take(Database& database, const TableSpec& spec);

  // Of those of the rows that meet `where`, which may be empty.
  Result<Values> Read(const std::string& column, const std::string& where) const;
  std::span<const Key> keys() const { return keys_; }
  bool is_whole_table() const { return is_whole_table_; }

 private:
  RowSample(Database& database, TableSpec spec) : database_(&database), spec_(std::move(spec)) {}

  Database* database_;
  TableSpec spec_;
  std::vector<Key> keys_;
  bool is_whole_table_ = true;
};

}  // namespace keysieve

#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "db/mysql/connection.h"
#include "db/mysql/sql_lexer.h"

// A table's columns as the server lists them, for the steps of DescribeTable().
namespace keysieve::mysql {

struct ColumnInfo {
  bool IsAnyOf(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type) > 0;
  }
  bool IsInteger() const { return IsAnyOf({"tinyint", "smallint", "mediumint", "int", "bigint"}); }
  bool IsLob() const { return type.ends_with("text") || type.ends_with("blob"); }

  std::string name;
  size_t position;
  std::string type;       // "int"
  std::string full_type;  // "int(10) unsigned"
  std::string charset;
  std::string collation;
  size_t max_length;
  size_t max_bytes;
  bool generated;
  bool nullable;
  std::string default_value;
};

// Fails, with the fix, unless the table exists and may be read. It also waits for an ALTER that has
// been logged to become visible.
Status CheckReadable(Connection& connection, const TableName& name);
Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const TableName& name);

// The WHERE clause that picks the table in information_schema.
std::string Where(const TableName& name);

}  // namespace keysieve::mysql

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
  std::string generated_as;  // Empty if it is not generated.
  bool nullable;
  std::string default_value;
};

// The WHERE clause that picks the table in information_schema.
std::string Where(const TableName& name);

}  // namespace keysieve::mysql

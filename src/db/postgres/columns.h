#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "db/postgres/connection.h"

// A table's columns as the catalog lists them, for the steps of DescribeTable().
namespace keysieve::postgres {

struct ColumnInfo {
  bool IsAnyOf(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type) > 0;
  }
  bool IsText() const { return IsAnyOf({"text", "varchar", "bpchar", "citext"}); }

  std::string name;
  std::string type;  // Behind all domains. With its schema, unless it is built in or citext.
  std::string full_type;
  bool deterministic;
  bool generated;
  bool nullable;
  bool is_enum;  // And not a domain over one.
  bool readable;
  std::string type_schema;  // Quoted.
  std::string own_type_id;
  std::string collation_id;
  std::string stored_name;  // In the server's encoding.
  std::string default_value;
  std::string type_id;  // Of `type`.
};

// `table` is quoted, with its schema.
Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const std::string& table);

}  // namespace keysieve::postgres

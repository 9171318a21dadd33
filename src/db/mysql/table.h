#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/collation.h"
#include "db/mysql/followers.h"
#include "db/row_writer.h"

namespace keysieve::mysql {

// A guarded table's schema.
struct Table {
  struct Column {
    std::string name;
    std::string expression;  // That selects it.
    ValueKind kind;
  };

  TableName name;
  std::string server;  // Its identity.
  std::string key_name;
  std::string key_type;  // With its collation.
  std::string charset;   // Of a text key.
  std::string index;
  KeyColumn key;
  std::shared_ptr<const Collation> collation;  // Of a text key, if supported.
  std::string bypass_reason;
  std::vector<Column> served;
  std::vector<Ancestor> ancestors;
  // Why the binlog does not tell all changes to its keys. Empty if it does.
  std::string unfollowable;
};

// `table` is NAME or SCHEMA.NAME.
Result<TableName> ResolveName(const std::string& table, const std::string& default_schema);

Result<TableOutline> OutlineTable(Connection& connection, const TableName& name);
Result<Table> DescribeTable(Connection& connection, const TableName& name, const TableSpec& spec,
                            Collations& collations);

}  // namespace keysieve::mysql

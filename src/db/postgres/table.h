#pragma once

#include <set>

#include "db/database.h"
#include "db/postgres/connection.h"
#include "db/table.h"

// Reads a table's schema from PostgreSQL's catalog, for its source, its feed and the checks.
namespace keysieve::postgres {

struct Table : SqlTable {
  struct Part {
    std::string stored_name;   // In the server's encoding.
    std::string indexed_type;  // That its index's operators take.
    std::string type;          // That values are cast to.
    std::string equals = "=";
    std::string index_collation;  // A COLLATE clause, if its index has another than its column.
  };

  std::string name;    // Quoted, with its schema.
  std::string schema;  // Without quotes.
  std::string server;
  std::set<uint32_t> relations;  // It and its partitions.
  std::vector<Part> parts;       // For each of `key`.
  std::string index_shape;       // The value of kIndexShape.
  // The ids of the enums and composite types within what is served or compared. Altering one
  // changes rows without a write.
  std::set<std::string> mutable_types;
  // An expression that tells the key's types and collations, and its value when it was described.
  std::string key_signature;
  std::string described_signature;
  // For each served column, an expression for the least size of its value, or "" if none is cheap.
  std::vector<std::string> sizes;
  bool key_in_identity = true;
  // A full identity makes a table refuse UPDATEs if any publication has a column list for it. From
  // PostgreSQL 18 so does a generated column, which a migration may add at any time.
  bool may_have_full_identity = true;
  std::vector<std::string>
      could_have_full_identity;  // It or its partitions, if they may and do not.
};

// `table` is NAME or SCHEMA.NAME.
// Its name with its schema, quoted.
Result<std::string> FindTable(Connection& connection, const std::string& wanted);
Result<TableOutline> OutlineTable(Connection& connection, const std::string& table);
Result<Table> DescribeTable(Connection& connection, const TableSpec& spec);

// A query's start that defines `tree`: the relation named by the expression `name`, and all below
// it. Unlike pg_partition_tree(), it waits for no lock.
std::string WithTree(std::string_view name);

}  // namespace keysieve::postgres

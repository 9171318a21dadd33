#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/postgres/connection.h"
#include "db/table_pattern.h"

// Finds a sharded guard's tables, for the checks and the feed. The stream does not tell of a new
// table, so each fence looks at the catalog.
namespace keysieve::postgres {

// Each as it is written and in lower case, as SQL would take it.
std::vector<TablePattern> ParsePatterns(std::span<const std::string> patterns);

// An expression that changes whenever the tables that match do.
std::string StampOfTables(std::span<const TablePattern> patterns);

class TableList {
 public:
  static Result<TableList> Read(Connection& connection, std::span<const TablePattern> patterns,
                                std::optional<Duration> timeout = {});

  // For some of the patterns that it was read for. A partition is left to any table above it that
  // matches too.
  std::vector<std::string> Matching(std::span<const TablePattern> patterns) const;

 private:
  struct Entry {
    ListedTable table;
    std::vector<ListedTable> above;  // The tables that it is a partition of, at any depth.
  };

  std::vector<Entry> entries_;
};

}  // namespace keysieve::postgres

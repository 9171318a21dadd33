#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/table.h"

// Which of a table's indexes serves a guard's key. Each database lists them, and then takes the
// first of the ranked ones that it can use.
namespace keysieve {

struct Index {
  struct Part {
    std::string column;  // Empty for an expression.
    bool descending = false;
    size_t prefix = 0;      // MySQL: how much of each value it holds, if not all.
    std::string collation;  // SQLite.
  };

  std::string name;
  std::vector<Part> parts;
  bool unique = false;
  bool primary = false;
  bool partial = false;
  bool ends_in_primary =
      false;  // Entries that are equal in all parts are in the primary key's order.
};

// A scan reads an index so that its first part ascends. Whether that one then descends.
inline bool IsAgainstFirst(const Index& index, size_t part) {
  return index.parts[part].descending != index.parts[0].descending;
}

// An index that the key's columns lead, in any order.
struct KeyIndex {
  const Index* index;
  std::vector<size_t> key_parts;  // For each of those columns of the index, its place in the key.
  bool whole = true;              // It holds all of each value.
  bool unique = false;
  bool ordered = false;        // It has a key's rows in the order of the primary key.
  bool has_condition = false;  // It leads straight to those that meet the guard's condition.
};

// The best first. Equals keep their order. The results point into `indexes`.
std::vector<KeyIndex> RankIndexes(std::span<const Index> indexes, const SqlTable& table);

// The columns of the primary key, if there is one.
std::vector<std::string> PrimaryColumns(std::span<const Index> indexes);

// Has the table read and scanned by that index. `quote` is what the database puts around names.
void UseIndex(const KeyIndex& chosen, std::span<const Index> indexes, char quote, SqlTable& table);

std::string IndexNameFor(const std::string& table, std::span<const KeyPart> key);
// The statement that gives the key an index, on PostgreSQL and SQLite. `name` may be empty.
std::string CreateIndex(const std::string& name, const std::string& quoted_table,
                        std::span<const KeyPart> key);

// For a key that no usable index serves. `statement` makes one.
Error NoIndex(const std::string& table, std::span<const KeyPart> key,
              std::span<const KeyIndex> unusable, const std::string& statement);

}  // namespace keysieve

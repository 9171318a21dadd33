#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "db/findings.h"
#include "guard/change_feed.h"

namespace keysieve {

struct TableOutline {
  std::vector<std::string> columns;
  std::string key;  // A column with a unique index of its own, the primary key first; or empty.
};

// A database that guards can stand in front of. Thread-safe. It must outlive what it returns.
class Database {
 public:
  virtual ~Database() = default;

  // All that stands in the way of guarding these tables. Changes nothing.
  virtual Findings Check(std::span<const TableSpec> specs, bool with_feed) = 0;
  virtual Result<TableOutline> Outline(const std::string& table) = 0;

  virtual Result<std::shared_ptr<Source>> Open(const TableSpec& spec) = 0;
  virtual std::unique_ptr<ChangeFeed> OpenFeed() = 0;

  // Whether a feed can follow the table without first adding anything to the database.
  virtual bool IsPrepared(const TableSpec& /*spec*/) { return true; }
};

// For feed = "none": opens tables and reports nothing.
std::unique_ptr<ChangeFeed> NewSilentFeed(Database& database);

// The position in `names` of the column that a user called `wanted`. An exact match comes before
// one in another case.
Result<size_t> FindColumn(std::span<const std::string> names, const std::string& wanted,
                          const std::string& table);

// Says how to give the column an index. `quote` is what the database puts around names.
Error NoUniqueIndex(const std::string& table, const std::string& column,
                    const std::string& quoted_table, char quote);

// The positions in `names` of the columns that a guard serves.
Result<std::vector<size_t>> ServedColumns(std::span<const std::string> names,
                                          const TableSpec& spec);

}  // namespace keysieve

#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "guard/change_feed.h"

namespace keysieve {

// A database that guards can stand in front of. Thread-safe. It must outlive what it returns.
class Database {
 public:
  virtual ~Database() = default;

  // Fails, with the cause, if the table cannot be guarded.
  virtual Result<std::shared_ptr<Source>> Open(const TableSpec& spec) = 0;

  // Fails, with the cause, if the change log is out of reach.
  virtual Result<std::unique_ptr<ChangeFeed>> OpenFeed() = 0;
};

// For feed = "none": opens tables and reports nothing.
std::unique_ptr<ChangeFeed> NewSilentFeed(Database& database);

// The position in `names` of the column that a user called `wanted`. An exact match comes before
// one in another case.
Result<size_t> FindColumn(std::span<const std::string> names, const std::string& wanted,
                          const std::string& table);

// The positions in `names` of the columns that a guard serves.
Result<std::vector<size_t>> ServedColumns(std::span<const std::string> names,
                                          const TableSpec& spec);

}  // namespace keysieve

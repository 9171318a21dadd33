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

// A database that guards can stand in front of: all that the daemon and the commands know of one.
// Thread-safe. It must outlive what it returns.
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

}  // namespace keysieve

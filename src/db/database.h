#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "db/index.h"
#include "db/limits.h"
#include "guard/change_feed.h"

namespace keysieve {

// What a check of a database found, for `doctor` and a start. Each names a problem and its fix.
struct Findings {
  void Block(const std::string& text) { AddOnce(text, blockers); }
  void Warn(const std::string& text) { AddOnce(text, warnings); }

  // A failure is a blocker. Returns status.ok().
  bool Require(const Status& status) {
    if (!status.ok()) Block(status.error().message);
    return status.ok();
  }

  void Append(const Findings& other) {
    for (const std::string& text : other.blockers) Block(text);
    for (const std::string& text : other.warnings) Warn(text);
  }

  std::vector<std::string> blockers;
  std::vector<std::string> warnings;
};

// What `init` needs to know of a table.
struct TableOutline {
  struct Column {
    std::string name;
    bool nullable;
    std::string default_value;  // As the catalog shows it. Empty for none.
  };

  std::vector<Column> columns;
  std::vector<Index> indexes;
};

// What a server's statistics say of one of the application's statements, for `discover`.
struct SeenStatement {
  std::string sql;
  uint64_t calls = 0;
  uint64_t rows = 0;                 // That those returned.
  std::optional<uint64_t> examined;  // Rows that they read.
  bool sampled = false;
};

// From a database's own list of a table's columns.
template <typename Columns>
Result<TableOutline> OutlineOf(const Columns& columns, Result<std::vector<Index>> indexes) {
  TableOutline outline;
  for (const auto& each : columns)
    outline.columns.push_back({each.name, each.nullable, each.default_value});
  KS_ASSIGN(outline.indexes, std::move(indexes));
  return outline;
}

// A database that guards can stand in front of: all that the daemon and the commands know of one.
// Thread-safe. It must outlive what it returns.
class Database {
 public:
  virtual ~Database() = default;

  using OnOpened = std::function<void(size_t spec, const std::shared_ptr<Source>&)>;

  // All that stands in the way of guarding these tables. Changes nothing.
  virtual Findings Check(std::span<const TableSpec> specs, bool with_feed,
                         const OnOpened& on_opened) = 0;
  // The tables that match, by names that a TableSpec can have.
  virtual Result<std::vector<std::string>> ListTables(std::span<const std::string> patterns) = 0;
  virtual Result<TableOutline> Outline(const std::string& table) = 0;
  virtual Result<std::vector<SeenStatement>> Workload() {
    return Error{
        "this database keeps no statistics of statements; name the table to keysieve init, or "
        "install a "
        "client and see what keysieve status lists as not covered"};
  }

  virtual Result<std::shared_ptr<Source>> Open(const TableSpec& spec) = 0;
  virtual std::unique_ptr<ChangeFeed> OpenFeed() = 0;

  // What all scans have read.
  virtual uint64_t scanned_keys() const = 0;
  // Whether its server answers.
  virtual Status Ping() { return {}; }

  // From now on it keeps to its share of the server's connections, and closes idle ones. That is
  // for a daemon: a command is brief, and must work on a crowded server too.
  virtual void LeaveRoom() {}
  // Empty if there is no server, or its limits cannot be read.
  virtual std::optional<NodeRoom> FindRoom(bool /*with_feed*/) { return std::nullopt; }

  // Whether a feed can follow the table without first adding anything to the database.
  virtual bool IsPrepared(const TableSpec& /*spec*/) { return true; }
  // Removes all that keysieve has added to the database. `ran` gets each statement that it has run.
  virtual Status Uninstall(const std::function<void(const std::string&)>& /*ran*/) { return {}; }
};

}  // namespace keysieve

#include "db/sqlite/sqlite.h"

#include "base/text.h"
#include "db/sqlite/sqlite_feed.h"
#include "db/sqlite/sqlite_source.h"
#include "db/sqlite/triggers.h"

namespace keysieve::sqlite {
namespace {

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::string path, Duration timeout)
      : path_(std::move(path)),
        timeout_(timeout),
        pool_([this] { return Connection::Open(path_, timeout_); }) {}

  Findings Check(std::span<const TableSpec> specs, bool with_feed) override {
    Findings findings;
    const auto leased = pool_.Take();
    if (!findings.Require(leased.status())) return findings;
    Connection& connection = **leased;
    const auto journal = connection.Strings("PRAGMA journal_mode");
    if (!findings.Require(journal.status())) return findings;
    if (journal->at(0) != "wal") {
      findings.Warn(
          "outside WAL mode, keysieve's reads block writers that have no busy timeout; run: PRAGMA "
          "journal_mode = WAL;");
    }
    for (const TableSpec& spec : specs) {
      const Result<Table> table = DescribeTable(connection, spec);
      if (!findings.Require(table.status()) || !with_feed || !connection.read_only()) continue;
      if (const auto installed = Installed(connection, *table); installed.ok() && *installed)
        continue;
      findings.Block(Cat("cannot add triggers to ", path_,
                         ", which is read-only; allow writing to it, or do without the promise by "
                         "database.feed = \"none\""));
    }
    return findings;
  }

  Result<TableOutline> Outline(const std::string& table) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    return OutlineTable(*connection, table);
  }

  Result<std::shared_ptr<Source>> Open(const TableSpec& spec) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_ASSIGN(Table table, DescribeTable(*connection, spec));
    return NewSource(pool_, std::move(table));
  }

  std::unique_ptr<ChangeFeed> OpenFeed() override { return NewFeed(path_, timeout_, pool_); }

  bool IsPrepared(const TableSpec& spec) override {
    const auto connection = pool_.Take();
    if (!connection.ok()) return false;
    const Result<Table> table = DescribeTable(**connection, spec);
    if (!table.ok()) return false;
    const Result<bool> installed = Installed(**connection, *table);
    return installed.ok() && *installed;
  }

 private:
  const std::string path_;
  const Duration timeout_;
  Pool<Connection> pool_;
};

}  // namespace

std::unique_ptr<Database> NewDatabase(std::string path, Duration timeout) {
  return std::make_unique<SqliteDatabase>(std::move(path), timeout);
}

}  // namespace keysieve::sqlite

#include "db/postgres/postgres.h"

#include "base/text.h"
#include "db/postgres/postgres_feed.h"
#include "db/postgres/publication.h"
#include "db/postgres/slot.h"

namespace keysieve::postgres {
namespace {

class PostgresDatabase final : public Database {
 public:
  explicit PostgresDatabase(Endpoint endpoint) : client_(std::move(endpoint)) {}

  Findings Check(std::span<const TableSpec> specs, bool with_feed) override {
    Findings findings;
    const auto leased = client_.pool.Take();
    if (!findings.Require(leased.status())) return findings;
    Connection& connection = **leased;
    for (const TableSpec& spec : specs) {
      const Result<Table> table = DescribeTable(connection, spec);
      if (!findings.Require(table.status())) continue;
      if (!table->bypass_reason.empty())
        findings.Warn("the filter is bypassed: " + table->bypass_reason);
      if (with_feed) CheckFollowable(connection, *table, findings);
    }
    if (!with_feed) return findings;
    const Result<Findings> streaming = CheckStreaming(connection);
    if (findings.Require(streaming.status())) findings.Append(*streaming);
    return findings;
  }

  Result<TableOutline> Outline(const std::string& table) override {
    KS_ASSIGN(const auto connection, client_.pool.Take());
    return OutlineTable(*connection, table);
  }

  Result<std::shared_ptr<Source>> Open(const TableSpec& spec) override {
    KS_ASSIGN(const auto connection, client_.pool.Take());
    KS_ASSIGN(Table table, DescribeTable(*connection, spec));
    return NewSource(client_, std::move(table));
  }

  std::unique_ptr<ChangeFeed> OpenFeed() override { return NewFeed(client_); }

  bool IsPrepared(const TableSpec& spec) override {
    const auto connection = client_.pool.Take();
    if (!connection.ok()) return false;
    const Result<Table> table = DescribeTable(**connection, spec);
    if (!table.ok()) return false;
    const Result<std::string> statement = StatementToPublish(**connection, table->name);
    return statement.ok() && statement->empty();
  }

 private:
  static void CheckFollowable(Connection& connection, const Table& table, Findings& findings) {
    // No statement is shown that would break the application.
    if (!table.unfollowable.empty()) return findings.Block(table.unfollowable);
    findings.Require(StatementToPublish(connection, table.name).status());
    if (table.key_in_identity) return;
    const std::string fix = Cat("; run, for it or each of its partitions: ALTER TABLE ", table.name,
                                " REPLICA IDENTITY FULL;");
    findings.Warn(Cat("the feed does not tell the old ", table.key,
                      " of a row, so every update or delete in ", table.name,
                      " empties that guard's cache", table.may_have_full_identity ? fix : ""));
  }

  Client client_;
};

}  // namespace

std::unique_ptr<Database> NewDatabase(Endpoint endpoint) {
  return std::make_unique<PostgresDatabase>(std::move(endpoint));
}

}  // namespace keysieve::postgres

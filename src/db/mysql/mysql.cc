#include "db/mysql/mysql.h"

#include <algorithm>

#include "base/text.h"
#include "db/mysql/binlog_feed.h"
#include "db/mysql/binlog_stream.h"

namespace keysieve::mysql {
namespace {

class MysqlDatabase final : public Database {
 public:
  explicit MysqlDatabase(Endpoint endpoint) : client_(std::move(endpoint)) {}

  Findings Check(std::span<const TableSpec> specs, bool with_feed) override {
    Findings findings;
    if (!findings.Require(CheckServer())) return findings;
    std::vector<std::string> schemas;
    for (const TableSpec& spec : specs) {
      const Result<Table> table = client_.Describe(spec);
      if (!findings.Require(table.status())) continue;
      schemas.push_back(table->name.schema);
      if (!table->bypass_reason.empty())
        findings.Warn("the filter is bypassed: " + table->bypass_reason);
      if (with_feed) CheckFollowable(*table, findings);
    }
    if (with_feed) findings.Append(CheckBinlog(client_.connector, schemas));
    return findings;
  }

  Result<TableOutline> Outline(const std::string& table) override {
    KS_TRY(CheckServer());
    KS_ASSIGN(const TableName name, client_.NameOf(table));
    KS_ASSIGN(const auto connection, client_.pool.Take());
    return OutlineTable(*connection, name);
  }

  Result<std::shared_ptr<Source>> Open(const TableSpec& spec) override {
    KS_ASSIGN(Table table, client_.Describe(spec));
    return NewSource(client_, std::move(table));
  }

  std::unique_ptr<ChangeFeed> OpenFeed() override { return NewBinlogFeed(client_); }

 private:
  Status CheckServer() {
    KS_ASSIGN(const auto connection, client_.pool.Take());
    const ServerInfo& server = connection->server();
    if (server.version >= (server.mariadb ? 101100 : 80022)) return {};
    return Error{Cat("the server's version is ", server.version / 10000, ".",
                     server.version / 100 % 100, ".", server.version % 100,
                     "; keysieve needs MySQL 8.0.22 or MariaDB 10.11, or later")};
  }

  static void CheckFollowable(const Table& table, Findings& findings) {
    if (!table.unfollowable.empty()) findings.Block(table.unfollowable);
    // "Any table" follows the parent that could not be read.
    const auto unknown = std::ranges::find(table.ancestors, TableName(), &Ancestor::name);
    if (unknown == table.ancestors.end()) return;
    findings.Warn(
        Cat("changes cascade to ", table.name.ToString(), " from a table that may not be read,",
            " so every update or delete on the server empties its cache; grant SELECT on ",
            std::prev(unknown)->name.Quoted()));
  }

  Client client_;
};

}  // namespace

std::unique_ptr<Database> NewDatabase(Endpoint endpoint) {
  return std::make_unique<MysqlDatabase>(std::move(endpoint));
}

}  // namespace keysieve::mysql

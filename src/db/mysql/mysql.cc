#include <algorithm>

#include "base/text.h"
#include "db/mysql/binlog_stream.h"
#include "db/mysql/client.h"
#include "db/mysql/workload.h"
#include "db/sql_database.h"

namespace keysieve::mysql {
namespace {

class MysqlDatabase final : public SqlDatabase<Client, Table> {
 public:
  using SqlDatabase::SqlDatabase;

  Result<TableOutline> Outline(const std::string& table) override {
    Findings unused;
    KS_TRY(CheckServer(unused));
    KS_ASSIGN(const TableName written, client_.NameOf(table));
    KS_ASSIGN(const auto connection, client_.Take());
    KS_ASSIGN(const CatalogEntry entry, std::move(ReadCatalog(*connection, {&written, 1})[0]));
    return OutlineOf(entry.columns, entry.indexes);
  }

  Status Ping() override {
    KS_ASSIGN(const auto connection, client_.Take());
    return connection->Query("SELECT 1");
  }

  Result<std::vector<SeenStatement>> Workload() override {
    KS_ASSIGN(const auto connection, client_.Take());
    return ReadWorkload(*connection, client_.endpoint().name);
  }

  void LeaveRoom() override { client_.LeaveRoom(); }

  // One for reads. The feed has its dump, and one for fences.
  std::optional<NodeRoom> FindRoom(bool with_feed) override {
    return client_.FindRoom({.connections = with_feed ? 3 : 1});
  }

 private:
  Status CheckServer(Findings& /*findings*/) override {
    KS_ASSIGN(const auto connection, client_.Take());
    const ServerInfo& server = connection->server();
    if (server.version >= (server.mariadb ? 101100 : 50700)) return {};
    return Error{Cat("the server's version is ", server.version / 10000, ".",
                     server.version / 100 % 100, ".", server.version % 100,
                     "; keysieve needs MySQL 5.7 or MariaDB 10.11, or later")};
  }

  std::vector<Result<Table>> DescribeMany(std::span<const TableSpec> specs) override {
    return client_.DescribeMany(specs);
  }

  Status CheckFollowable(const Table& table, Findings& findings) override {
    if (!table.ancestors.empty()) {
      KS_ASSIGN(const auto connection, client_.Take());
      Names names(*connection);
      // The checks of the feed tell why there is no head.
      if (const auto head = ReadHead(*connection); head.ok())
        KS_TRY(head->CheckLogs(table, connection->server(), names));
    }
    // "Any table" follows the parent that could not be read.
    const auto unknown = std::ranges::find(table.ancestors, TableName(), &Ancestor::name);
    if (unknown == table.ancestors.end()) return {};
    findings.Warn(
        Cat("changes cascade to ", table.name.ToString(), " from a table that may not be read,",
            " so every update or delete on the server empties its cache; grant SELECT on ",
            std::prev(unknown)->name.Quoted()));
    return {};
  }

  Status CheckFeed(std::span<const TableSpec* const> specs, Findings& findings) override {
    std::vector<std::string> schemas;
    for (const TableSpec* spec : specs) {
      KS_ASSIGN(const TableName name, client_.NameOf(spec->table));
      schemas.push_back(name.schema);
    }
    KS_ASSIGN(const auto connection, client_.Connect());  // The check ends in a dump.
    return CheckBinlog(*connection, client_.endpoint(), schemas, findings);
  }
};

}  // namespace

std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint) {
  return std::make_unique<MysqlDatabase>(endpoint);
}

}  // namespace keysieve::mysql

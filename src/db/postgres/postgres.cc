#include "base/text.h"
#include "db/postgres/client.h"
#include "db/postgres/harm.h"
#include "db/postgres/publication.h"
#include "db/postgres/slot.h"
#include "db/postgres/workload.h"
#include "db/sql_database.h"

namespace keysieve::postgres {
namespace {

class PostgresDatabase final : public SqlDatabase<Client, Table> {
 public:
  using SqlDatabase::SqlDatabase;

  Result<TableOutline> Outline(const std::string& table) override {
    KS_ASSIGN(const auto connection, client_.Take());
    return OutlineTable(*connection, table);
  }

  Status Ping() override {
    KS_ASSIGN(const auto connection, client_.Take());
    return connection->Select("SELECT 1").status();
  }

  Result<std::vector<SeenStatement>> Workload() override {
    KS_ASSIGN(const auto connection, client_.Take());
    return ReadWorkload(*connection);
  }

  Status Uninstall(const std::function<void(const std::string&)>& ran) override {
    KS_ASSIGN(const auto connection, client_.Take());
    return DropPublication(*connection, ran);
  }

  void LeaveRoom() override { client_.LeaveRoom(); }

  // One for reads. The feed has its stream, and one for fences.
  std::optional<NodeRoom> FindRoom(bool with_feed) override {
    return client_.FindRoom({.connections = with_feed ? 2 : 1, .streams = with_feed ? 1 : 0});
  }

 private:
  // The publication can do harm whether or not a feed uses it.
  Status CheckServer(Findings& findings) override {
    KS_ASSIGN(const auto connection, client_.Take());
    if (const Status checked = CheckHarms(*connection, findings); !checked.ok())
      findings.Warn("cannot tell whether the publication harms a table: " +
                    checked.error().message);
    return {};
  }

  std::vector<Result<Table>> DescribeMany(std::span<const TableSpec> specs) override {
    constexpr size_t kWorthAConnection = 5;
    if (specs.size() < kWorthAConnection) return SqlDatabase::DescribeMany(specs);
    const auto connection = client_.Connect();
    if (!connection.ok() || !(*connection)->KeepPlans().ok())
      return SqlDatabase::DescribeMany(specs);
    std::vector<Result<Table>> tables;
    for (const TableSpec& spec : specs) tables.push_back(DescribeTable(**connection, spec));
    return tables;
  }

  void CheckPublished(const Result<Unpublished>& left, Findings& findings) const {
    if (!left.ok()) {
      const Error& error = left.error();
      return error.kind == Error::Kind::kLocked ? findings.Warn(error.message)
                                                : findings.Block(error.message);
    }
    if (!client_.endpoint().manage_publication || !left->allowed) {
      for (const std::string& step : left->advice) findings.Block(step);
    } else if (!left->full_identity.empty()) {
      findings.Warn(
          "a published table refuses UPDATEs in a migration that drops its primary key; to allow "
          "them, run: " +
          left->full_identity);
    }
  }

  Status CheckFollowable(const Table& table, Findings& findings) override {
    if (!table.unfollowable.empty()) return {};  // Show no statement that would break UPDATEs.
    KS_ASSIGN(const auto connection, client_.Take());
    CheckPublished(FindUnpublished(*connection, table), findings);
    if (table.key_in_identity) return {};
    const std::string fix = Cat("; run, for it or each of its partitions: ALTER TABLE ", table.name,
                                " REPLICA IDENTITY FULL;");
    findings.Warn(Cat("the feed does not tell the old ", KeyName(table.name, table.key),
                      " of a row, so every update or delete there empties that guard's cache",
                      table.may_have_full_identity ? fix : ""));
    return {};
  }

  Status CheckFeed(std::span<const TableSpec* const> specs, Findings& findings) override {
    KS_ASSIGN(const auto connection, client_.Take());
    if (connection->pooled()) KS_TRY(CheckPooler(findings));
    if (specs.empty()) CheckPublished(FindUnpublished(*connection), findings);
    return CheckStreaming(*connection, findings);
  }

  // Some poolers pass a replication connection on. Others refuse it, or take it for an ordinary
  // one.
  Status CheckPooler(Findings& findings) {
    const char* fix =
        "; point database.url at PostgreSQL itself, or do without the promise by database.feed = "
        "\"none\"";
    const auto stream =
        Connection::Open(client_.endpoint(), client_.endpoint().timeout, /*replication=*/true);
    if (stream.ok()) {
      findings.Warn(Cat("database.url leads to a pooler, which can break the feed's fences", fix));
      return {};
    }
    return Error{
        Cat("database.url leads to a pooler such as PgBouncer, and the change log cannot be read "
            "through it (",
            stream.error().message, ")", fix)};
  }

  Result<bool> FindPrepared(const TableSpec& spec) override {
    KS_ASSIGN(const Table table, client_.Describe(spec));
    KS_ASSIGN(const auto connection, client_.Take());
    KS_ASSIGN(const Unpublished left, FindUnpublished(*connection, table));
    return left.sql.empty();
  }
};

}  // namespace

std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint) {
  return std::make_unique<PostgresDatabase>(endpoint);
}

}  // namespace keysieve::postgres

#include "base/text.h"
#include "db/sql_database.h"
#include "db/sqlite/client.h"
#include "db/sqlite/triggers.h"

namespace keysieve::sqlite {
namespace {

class SqliteDatabase final : public SqlDatabase<Client, Table> {
 public:
  using SqlDatabase::SqlDatabase;

  Result<TableOutline> Outline(const std::string& table) override {
    KS_ASSIGN(const auto connection, client_.Take());
    return OutlineTable(*connection, table);
  }

  Status Uninstall(const std::function<void(const std::string&)>& ran) override {
    KS_ASSIGN(const auto connection, client_.Take());
    KS_ASSIGN(const auto statements, RemoveTriggersAndLog(*connection, client_.timeout));
    for (const std::string& statement : statements) ran(statement);
    return {};
  }

 private:
  Status CheckServer(Findings& findings) override {
    KS_ASSIGN(const auto connection, client_.Take());
    KS_ASSIGN(const auto journal, connection->Strings("PRAGMA journal_mode"));
    if (journal.at(0) != "wal") {
      findings.Warn(
          "outside WAL mode, keysieve's reads block writers that have no busy timeout; run: PRAGMA "
          "journal_mode = WAL;");
    }
    return {};
  }

  Status CheckFollowable(const Table& table, Findings& /*findings*/) override {
    KS_ASSIGN(const auto connection, client_.Take());
    if (!connection->read_only()) return {};
    if (const auto installed = Installed(*connection, table); installed.ok() && *installed)
      return {};
    return Error{Cat("cannot add triggers to ", client_.path,
                     ", which is read-only; allow writing to it, or do without the promise by "
                     "database.feed = \"none\"")};
  }

  Result<bool> FindPrepared(const TableSpec& spec) override {
    KS_ASSIGN(const Table table, client_.Describe(spec));
    KS_ASSIGN(const auto connection, client_.Take());
    return Installed(*connection, table);
  }
};

}  // namespace

std::unique_ptr<Database> NewDatabase(std::string path, Duration timeout) {
  return std::make_unique<SqliteDatabase>(Endpoint{.name = std::move(path), .timeout = timeout});
}

}  // namespace keysieve::sqlite

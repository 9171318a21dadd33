#include "db/sqlite/sqlite.h"

#include "db/sqlite/sqlite_feed.h"
#include "db/sqlite/sqlite_source.h"

namespace keysieve::sqlite {
namespace {

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::string path, Duration timeout)
      : path_(std::move(path)),
        timeout_(timeout),
        pool_([this] { return Connection::Open(path_, timeout_); }) {}

  Result<std::shared_ptr<Source>> Open(const TableSpec& spec) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_ASSIGN(Table table, DescribeTable(*connection, spec));
    return NewSource(pool_, std::move(table));
  }

  Result<std::unique_ptr<ChangeFeed>> OpenFeed() override {
    return NewFeed(path_, timeout_, pool_);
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

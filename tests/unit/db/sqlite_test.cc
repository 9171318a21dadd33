#include <gtest/gtest.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "db/sqlite/client.h"

namespace keysieve::sqlite {
namespace {

TEST(SqliteConnection, LetsGoOfOldStatementsButNotOfOneThatIsRunning) {
  const auto opened = Connection::Open("/dev/null", std::chrono::seconds(1));
  ASSERT_TRUE(opened.ok());
  Connection& connection = **opened;
  std::vector<int64_t> used;
  const Status status = connection.Query("VALUES (1), (2), (3)", {}, [&](const Row& row) {
    for (int64_t i = 0; i < 1000; ++i) {
      const int64_t number = 1000 * row.integer(0) + i;
      EXPECT_EQ(*connection.Integer(Cat("SELECT ", number)), number);
    }
    used.push_back(sqlite3_memory_used());
  });
  ASSERT_TRUE(status.ok());
  ASSERT_EQ(used.size(), 3);
  EXPECT_GT(used[0], 0);
  EXPECT_LT(used[2] - used[0], 500'000);
}

TEST(SqliteConnection, LeavesTheJournalOfAFileThatHasTakenItsPlace) {
  const std::string path = Cat(testing::TempDir(), "keysieve-replaced-", getpid(), ".db");
  const auto create = [&path] {
    std::filesystem::remove(path);
    std::ofstream(path).close();
    return Connection::Open(path, std::chrono::seconds(1));
  };
  const auto stale = create();
  ASSERT_TRUE(stale.ok() && (*stale)->Execute("CREATE TABLE t (id)").ok());
  const auto loading = create();
  ASSERT_TRUE(loading.ok());
  ASSERT_TRUE((*loading)->Execute("PRAGMA synchronous = OFF; BEGIN; CREATE TABLE u (id)").ok());
  EXPECT_TRUE((*stale)->Integer("SELECT count(*) FROM t").ok());
  EXPECT_TRUE((*loading)->Execute("COMMIT").ok());
  std::filesystem::remove(path);
}

// Counts the instructions that SQLite runs, on each connection that a test opens.
class SqliteWork : public testing::Test {
 protected:
  SqliteWork() { sqlite3_auto_extension(reinterpret_cast<void (*)()>(Watch)); }
  ~SqliteWork() override {
    sqlite3_reset_auto_extension();
    std::filesystem::remove(path_);
  }

  static int Watch(sqlite3* db, char** /*error*/, const sqlite3_api_routines* /*api*/) {
    const auto count = [](void* /*unused*/) {
      ++instructions_;
      return 0;
    };
    sqlite3_progress_handler(db, 1, count, nullptr);
    return SQLITE_OK;
  }

  static inline int64_t instructions_ = 0;
  const std::string path_ = Cat(testing::TempDir(), "keysieve-sqlite-", getpid());
};

// Outside WAL mode, writers wait for the whole count.
TEST_F(SqliteWork, CountsKeysWithoutSteppingThroughTheRows) {
  struct Case {
    std::string definition;
    std::vector<std::string> key;
    std::string where;
    uint64_t keys;
  };
  const std::vector<Case> cases = {
      {"(a INTEGER PRIMARY KEY, b TEXT)", {"a"}, "", 10'000},
      {"(a INTEGER PRIMARY KEY, b TEXT)", {"a"}, "b IS NULL", 10'000},
      {"(a INT PRIMARY KEY, b TEXT) WITHOUT ROWID", {"a"}, "", 10'000},
      {"(a INTEGER PRIMARY KEY, b TEXT COLLATE NOCASE UNIQUE)", {"b"}, "", 9'990},
      {"(a INT NOT NULL, b TEXT, UNIQUE (a, b))", {"a", "b"}, "", 10'000}};
  for (const Case& each : cases) {
    SCOPED_TRACE(each.definition);
    std::ofstream(path_).close();
    Client client({.name = path_});
    const auto writer = Connection::Open(path_, client.timeout);
    ASSERT_TRUE(writer.ok());
    ASSERT_TRUE((*writer)
                    ->Execute(Cat("CREATE TABLE t ", each.definition, R"sql(;
      WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10000)
      INSERT INTO t SELECT i, iif(i > 10, i, NULL) FROM n)sql"))
                    .ok());
    const auto table = client.Describe({.table = "t", .key = each.key, .where = each.where});
    ASSERT_TRUE(table.ok()) << table.error().message;

    instructions_ = 0;
    const auto counted = client.NewSource(*table)->CountRows({});
    ASSERT_TRUE(counted.ok()) << counted.error().message;
    EXPECT_EQ(*counted, each.keys);
    EXPECT_GT(instructions_, 0);
    EXPECT_LT(instructions_, 1000);
  }
}

}  // namespace
}  // namespace keysieve::sqlite

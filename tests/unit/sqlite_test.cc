#include <gtest/gtest.h>
#include <sqlite3.h>

#include "base/text.h"
#include "db/sqlite/connection.h"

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

}  // namespace
}  // namespace keysieve::sqlite

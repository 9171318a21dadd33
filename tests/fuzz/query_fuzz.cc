// The input is a statement, and then on each line a parameter. A statement that is called absent is
// run on a real SQLite table with the same rows, and must find none.

#include <sqlite3.h>

#include "base/text.h"
#include "query/question.h"
#include "target.h"
#include "world.h"

namespace keysieve {
namespace {

struct Twins {
  Twins() {
    for (const char* key : {"0", "1", "7"}) world.db.Put(key, "{}");
    world.db.condition = R"("a" = 1 OR "a" IS NULL)";
    world.rebuilder.Step();
    world.fence.Send();
    tables.Add(*world.guard);
    sqlite3_open(":memory:", &sqlite);
    Require(sqlite3_exec(sqlite,
                         "CREATE TABLE t (id INTEGER PRIMARY KEY, a); CREATE TABLE u (id, a);"
                         "INSERT INTO t VALUES (0, 1), (1, NULL), (7, 1), (2, 0), (3, 2), (8, '1');"
                         "INSERT INTO u VALUES (2, 1), (9, 1)",
                         nullptr, nullptr, nullptr) == SQLITE_OK);
  }

  bool FindsRow(const query::Statement& statement) const {
    sqlite3_stmt* prepared = nullptr;
    sqlite3_prepare_v2(sqlite, statement.sql.c_str(), -1, &prepared, nullptr);
    for (int place = 0; const query::Value& value : statement.parameters)
      sqlite3_bind_text(prepared, ++place, value.text.data(), static_cast<int>(value.text.size()),
                        SQLITE_STATIC);
    const auto select =
        query::ParseSelect(query::Tokenize(statement.sql, {query::Product::kSqlite}),
                           query::Product::kSqlite, nullptr);
    const bool found = sqlite3_step(prepared) == SQLITE_ROW &&
                       (!select->counts || sqlite3_column_int(prepared, 0) != 0);
    sqlite3_finalize(prepared);
    return found;
  }

  World world{{.table = {.table = "t"}, .filter = FilterKind::kAuto}};
  query::GuardedTables tables;
  query::Uncovered uncovered;
  sqlite3* sqlite = nullptr;
};

}  // namespace
}  // namespace keysieve

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace keysieve;
  static Twins& twins = *new Twins;
  const auto lines = Split(AsText(data, size), '\n');
  query::Statement statement{.sql = std::string(lines[0])};
  for (const std::string_view line : std::span(lines).subspan(1))
    statement.parameters.push_back({query::Value::Kind::kText, std::string(line)});
  for (const std::string_view session :
       {std::string_view("mysql I 61 ANSI utf8 utf8 READ-COMMITTED DEFAULT 0 0 - -"),
        std::string_view("postgres 49 70675f636174616c6f67,61 UTF8 off off read f f - -"), lines[0],
        kFakeSession}) {
    statement.session = session;
    const auto question =
        std::make_shared<query::Question>(twins.world.guard, twins.world.executor);
    if (!question->Start(twins.tables, statement, twins.uncovered)) twins.world.fence.Send();
    twins.world.RunTasks();
    Require(question->answer().has_value());
    if (question->answer() == query::Question::Answer::kAbsent) Require(!twins.FindsRow(statement));
  }
  return 0;
}

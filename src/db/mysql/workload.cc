#include "db/mysql/workload.h"

#include <mysqld_error.h>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <set>
#include <thread>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr const char* kPreparedIn =
    " FROM performance_schema.prepared_statements_instances JOIN performance_schema.threads"
    " ON THREAD_ID = OWNER_THREAD_ID WHERE PROCESSLIST_DB = ";

uint64_t Number(const std::string& text) { return ParseNumber<uint64_t>(text).value_or(0); }

// A digest quotes names, but for those that are also keywords, such as a table `User`. It puts such
// a word in capitals, or has a synonym in its place. It has ... for the rest of a list.
std::string SqlOfDigest(std::string_view digest, const std::map<std::string, std::string>& tables) {
  std::vector<std::string> words;
  for (const std::string_view given : Split(digest, ' ')) {
    std::string word(given == "SYSTEM_USER" ? "USER" : given);
    boost::erase_first(word, "SQL_TSI_");
    boost::replace_first(word, "...", "?");
    const auto table = tables.find(Lower(word));
    words.push_back(table == tables.end() ? word : table->second);
  }
  return Join(words, " ");
}

Status Add(Connection& connection, const std::string& select, std::vector<SeenStatement>& seen) {
  KS_ASSIGN(const Rows rows, connection.Select(select));
  for (const auto& row : rows)
    seen.push_back({row[0], Number(row[1]), Number(row[2]), Number(row[3])});
  return {};
}

// MySQL keeps no totals of a prepared statement once it is closed, which Laravel does at once. So
// this catches some while they are open, and then finds their one run among their connection's
// last.
Status AddSample(Connection& connection, const std::string& schema,
                 std::vector<SeenStatement>& seen) {
  std::set<std::string> caught;
  for (const TimePoint end = SystemClock().Now() + 3s; SystemClock().Now() < end;) {
    KS_ASSIGN(const Rows open,
              connection.Select(Cat("SELECT STATEMENT_ID, THREAD_ID, OWNER_EVENT_ID, SQL_TEXT",
                                    kPreparedIn, TextLiteral(schema),
                                    " AND COUNT_EXECUTE <= 1 LIMIT 32")));
    std::this_thread::sleep_for(1ms);
    for (const auto& statement : open) {
      const std::string name = Cat(statement[1], " ", statement[0]);
      if (caught.contains(name)) continue;
      const uint64_t prepared = Number(statement[2]);
      KS_ASSIGN(
          const Rows runs,
          connection.Select(Cat(
              "SELECT ROWS_SENT, ROWS_EXAMINED FROM performance_schema.events_statements_history"
              " WHERE EVENT_NAME = 'statement/com/Execute' AND ERRORS = 0 AND THREAD_ID = ",
              Number(statement[1]), " AND EVENT_ID BETWEEN ", prepared, " AND ", prepared + 2,
              " LIMIT 1")));
      if (runs.empty()) continue;
      caught.insert(name);
      seen.push_back({statement[3], 1, Number(runs[0][0]), Number(runs[0][1]), /*sampled=*/true});
    }
  }
  return {};
}

}  // namespace

Result<std::vector<SeenStatement>> ReadWorkload(Connection& connection, const std::string& schema) {
  if (schema.empty()) return Error{"the URL names no database; end it in /DATABASE"};
  KS_ASSIGN(const auto is_on, connection.SelectOne("SELECT @@performance_schema + 0"));
  if (is_on[0] == "0") {
    return Error{
        "the server keeps no statistics of statements; put performance_schema = ON under [mysqld] "
        "in its config and restart it"};
  }
  KS_ASSIGN(const Rows names,
            connection.Select(Cat("SELECT TABLE_NAME FROM information_schema.TABLES"
                                  " WHERE TABLE_SCHEMA = ",
                                  TextLiteral(schema))));
  std::map<std::string, std::string> tables;  // By their names in lower case.
  for (const auto& row : names) tables[Lower(row[0])] = row[0];
  std::vector<SeenStatement> seen;
  Status read =
      Add(connection,
          Cat("SELECT DIGEST_TEXT, COUNT_STAR - SUM_ERRORS, SUM_ROWS_SENT, SUM_ROWS_EXAMINED"
              " FROM performance_schema.events_statements_summary_by_digest WHERE SCHEMA_NAME = ",
              TextLiteral(schema)),
          seen);
  for (SeenStatement& each : seen) each.sql = SqlOfDigest(each.sql, tables);
  if (read.ok()) {
    read = Add(connection,
               Cat("SELECT SQL_TEXT, COUNT_EXECUTE - SUM_ERRORS, SUM_ROWS_SENT, SUM_ROWS_EXAMINED",
                   kPreparedIn, TextLiteral(schema), " AND COUNT_EXECUTE > 1"),
               seen);
  }
  if (read.ok()) read = AddSample(connection, schema, seen);
  if (read.ok()) return seen;
  if (connection.last_error() != ER_TABLEACCESS_DENIED_ERROR) return read.error();
  return Error{
      Cat("this account may not read the statistics of statements; allow it with: GRANT SELECT ON "
          "performance_schema.* TO ",
          connection.server().account, ";")};
}

}  // namespace keysieve::mysql

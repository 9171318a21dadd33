#include "db/postgres/workload.h"

#include "base/text.h"

namespace keysieve::postgres {

Result<std::vector<SeenStatement>> ReadWorkload(Connection& connection) {
  constexpr const char* kFacts =
      "SELECT (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = "
      "'pg_stat_statements'),"
      " pg_has_role('pg_read_all_stats', 'usage'), quote_ident(current_user)";
  constexpr std::string_view kNotLoaded = "55000";
  const Error missing{
      "the server keeps no statistics of statements; add pg_stat_statements to "
      "shared_preload_libraries, "
      "restart it, and run in this database: CREATE EXTENSION pg_stat_statements;"};
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts));
  if (facts[0].empty()) return missing;
  if (facts[1] != "t") {
    return Error{
        Cat("this role may not read the statements of others; allow it with: GRANT "
            "pg_read_all_stats TO ",
            facts[2], ";")};
  }
  const Result<Rows> rows =
      connection.Select(Cat("SELECT query, calls, rows FROM ", facts[0],
                            ".pg_stat_statements WHERE rows < calls AND dbid = (SELECT oid FROM "
                            "pg_database WHERE datname = current_database())"));
  if (!rows.ok()) return connection.error_code() == kNotLoaded ? missing : rows.error();
  std::vector<SeenStatement> seen;
  for (const auto& row : *rows) {
    seen.push_back({row[0], ParseNumber<uint64_t>(row[1]).value_or(0),
                    ParseNumber<uint64_t>(row[2]).value_or(0)});
  }
  return seen;
}

}  // namespace keysieve::postgres

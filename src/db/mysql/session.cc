#include "db/mysql/session.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {

std::vector<std::string> SessionSettings(const ServerInfo& server, Duration statement_limit) {
  // A statement holds its table's metadata lock until its result is sent, so the server must not
  // wait long for us to read. It also closes the idle connections of a keysieve that is cut off.
  constexpr const char* kStalls = "net_write_timeout = 2, wait_timeout = 600";
  constexpr const char* kWholeResults =
      "sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615,"
      " sql_big_selects = 1, sql_buffer_result = 0, sql_auto_is_null = 0";
  // Without join buffers, a join keeps the order of its first table.
  const char* const current_rows_by_index =
      server.mariadb ? "query_cache_type = OFF, system_versioning_asof = DEFAULT,"
                       " in_predicate_conversion_threshold = 0, join_cache_level = 0"
      : server.is_57()
          ? "query_cache_type = OFF, range_optimizer_max_mem_size = 0,"
            " optimizer_switch = 'batched_key_access=off'"
          : "/*!80014 use_secondary_engine = OFF, */ information_schema_stats_expiry = 0,"
            " range_optimizer_max_mem_size = 0,"
            " optimizer_switch = 'batched_key_access=off'";
  // The mode comes first, as it decides how the rest is parsed. Some modes take '' for NULL.
  return {
      "SET sql_mode = 0",
      Cat("SET NAMES utf8mb4, autocommit = 1, sql_quote_show_create = 1, ", kStalls, ", ",
          kWholeResults, ", ", current_rows_by_index, ", ", TimeLimits(server, statement_limit)),
      "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"};
}

std::string TimeLimits(const ServerInfo& server, Duration limit) {
  const int milliseconds = std::max(1, Milliseconds(limit));
  return Cat("lock_wait_timeout = ", std::max(1, milliseconds / 1000),
             server.mariadb ? Cat(", max_statement_time = ", milliseconds, " / 1000")
                            : Cat(", max_execution_time = ", milliseconds));
}

// Snapshots and the shared cache store this.
std::string IdentitySql(const ServerInfo& server) {
  return Cat("CONCAT_WS(' ', @@server_id, @@hostname, @@port",
             server.mariadb ? "" : ", @@server_uuid", ")");
}

// The end of a UUID() is the host's hardware address and a number that is drawn at each start.
// MySQL draws it again if its clock is put back, which then looks like a restart.
// query/session.cc has the application's sessions give the same value.
std::string InstanceSql(const ServerInfo& server) {
  return Cat("HEX(CONCAT(RIGHT(UUID(), 17), @@datadir, ", IdentitySql(server), "))");
}

}  // namespace keysieve::mysql

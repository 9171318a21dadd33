// Any role may read all of this.

#include "db/limits.h"

#include "base/text.h"
#include "db/postgres/connection.h"

namespace keysieve::postgres {

Result<Limits> Connection::ReadLimits() {
  // The pooler decides how many of the server's connections there are, whatever we open or close.
  if (pooled_) return Limits();
  // Another role's backend_type is hidden, but only clients have both a database and a role. A
  // node's walsender that has no slot yet is about to make one.
  constexpr const char* kLimits = R"sql(
    WITH senders AS (SELECT pid FROM pg_stat_get_wal_senders()),
      slots AS (SELECT active_pid FROM pg_replication_slots),
      account AS (SELECT oid, CASE WHEN rolsuper THEN -1 ELSE rolconnlimit END AS most
        FROM pg_roles WHERE rolname = session_user),
      db AS (SELECT oid, datconnlimit AS most FROM pg_database WHERE datname = current_database())
    SELECT current_setting('max_connections'), count(*) FILTER (WHERE NOT sends),
      current_setting('superuser_reserved_connections')::int
        + coalesce(current_setting('reserved_connections', true)::int, 0),
      current_setting('max_wal_senders'), (SELECT count(*) FROM senders),
      current_setting('max_replication_slots'), (SELECT count(*) FROM slots)
        + count(*) FILTER (WHERE sends AND application_name = 'keysieve'
            AND NOT EXISTS (SELECT FROM slots WHERE active_pid = clients.pid)),
      (SELECT most FROM account), count(*) FILTER (WHERE usesysid = (SELECT oid FROM account)),
      (SELECT most FROM db), count(*) FILTER (WHERE datid = (SELECT oid FROM db))
    FROM (SELECT pid, datid, usesysid, application_name, pid IN (SELECT pid FROM senders) AS sends
      FROM pg_stat_get_activity(NULL) WHERE datid IS NOT NULL AND usesysid IS NOT NULL) clients)sql";
  KS_ASSIGN(const auto row, SelectOne(kLimits));
  const auto at = [&row](size_t i) { return ParseNumber<int>(row[i]).value_or(-1); };
  Limits limits = {Limit::OnConnections("max_connections", at(0), at(1), at(2)),
                   Limit::OnStreams("max_wal_senders", at(3), at(4)),
                   Limit::OnStreams("max_replication_slots", at(5), at(6))};
  if (at(7) >= 0) limits.push_back(Limit::OnSessions("the role's CONNECTION LIMIT", at(7), at(8)));
  if (at(9) >= 0)
    limits.push_back(Limit::OnSessions("the database's CONNECTION LIMIT", at(9), at(10)));
  return limits;
}

}  // namespace keysieve::postgres

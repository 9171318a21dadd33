#include "db/postgres/publisher.h"

#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "db/postgres/harm.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

// Any role sees the name of each session's program, but not what it runs.
struct Sessions {
  std::string publication;  // Its id. Empty if there is none.
  bool has_pg_restore;
  bool has_psql;
};

Result<Sessions> ReadSessions(Connection& connection) {
  constexpr const char* kFacts = R"sql(
    SELECT (SELECT oid FROM pg_publication WHERE pubname = 'keysieve'),
      bool_or(application_name = 'pg_restore'), bool_or(application_name = 'psql')
    FROM pg_stat_activity WHERE datname = current_database())sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts));
  return Sessions{facts[0], facts[1] == "t", facts[2] == "t"};
}

// While a restore has our tables' indexes but not the publication, it only drops and makes things.
Result<bool> IsSchemaStill(Connection& connection) {
  constexpr const char* kFacts = R"sql(
    SELECT EXISTS (SELECT FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'AccessExclusiveLock')
        AND relpersistence <> 't'),
      (SELECT count(*) FROM pg_class WHERE relpersistence <> 't'),
      (SELECT count(*) FROM pg_constraint WHERE NOT pg_is_other_temp_schema(connamespace)),
      (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM pg_policy),
      (SELECT count(*) FROM pg_publication_rel), (SELECT sum(oid::int8) FROM pg_publication))sql";
  KS_ASSIGN(const auto before, connection.SelectOne(kFacts));
  if (before[0] == "t") return false;
  std::this_thread::sleep_for(1s);
  KS_ASSIGN(const auto after, connection.SelectOne(kFacts));
  return after == before;
}

// Autovacuum gives way only after a second. Reads and writes do not queue behind this wait.
Status Run(Connection& connection, const std::string& sql) {
  return connection.Select("SET LOCAL lock_timeout = 0; " + sql).status();
}

}  // namespace

Result<std::string> Publisher::Publish(Connection& connection, const TableSpec& spec) {
  const Result<Table> table = DescribeTable(connection, spec);
  if (!table.ok() || !table->unfollowable.empty()) {
    const Error why = table.ok() ? Error{table->unfollowable} : table.error();
    if (manages_ && why.kind != Error::Kind::kLocked) WithdrawHarmed(connection);
    return why;
  }
  KS_TRY(Complete(connection, [&] { return FindUnpublished(connection, *table); }));
  return table->name;
}

Status Publisher::Create(Connection& connection) {
  return Complete(connection, [&] { return FindUnpublished(connection); });
}

Status Publisher::Complete(Connection& connection,
                           const std::function<Result<Unpublished>()>& find) {
  for (int attempt = 1;; ++attempt) {  // Another node may do the same at the same time.
    KS_ASSIGN(const Unpublished left, find());
    if (left.sql.empty()) return manages_ ? Remember(connection, /*is_ours=*/false) : Status();
    if (!manages_ || !left.allowed) return Error{Join(left.advice, " ")};
    KS_TRY(CheckNoRestore(connection));
    const Status done = Run(connection, left.sql);
    if (done.ok()) {
      LogInfo(Cat("ran ", left.sql, " That stays after keysieve stops, and keysieve uninstall ",
                  "undoes it. A published table refuses UPDATEs while it has no replica identity"));
      return Remember(connection, /*is_ours=*/true);
    }
    if (attempt == 3) return done.error();
  }
}

// Such as one whose primary key was dropped. It is published again once that is back.
void Publisher::WithdrawHarmed(Connection& connection) {
  const auto harms = FindHarms(connection);
  if (!harms.ok()) return;
  for (const Harm& harm : *harms) {
    if (harm.withdrawal.empty()) continue;
    if (!CheckNoRestore(connection).ok()) return;
    if (!Run(connection, harm.withdrawal).ok()) continue;
    LogWarning(Cat("ran ", harm.withdrawal, " UPDATE and DELETE failed on ", harm.table, ", as ",
                   harm.cause));
  }
}

// pg_restore gives its name. Any program can run a plain dump, so after the publication has been
// dropped, or beside psql, the schema must have stopped changing.
Status Publisher::CheckNoRestore(Connection& connection) {
  KS_ASSIGN(const Sessions sessions, ReadSessions(connection));
  if (sessions.has_pg_restore) return Error{"publishing waits for pg_restore to end"};
  MutexLock lock(mutex_);
  if (settled_.empty() ? !sessions.has_psql : settled_ == sessions.publication) return {};
  lock.unlock();
  KS_ASSIGN(const bool still, IsSchemaStill(connection));
  if (!still) return Error{"publishing waits while the schema is changing, as in a restore"};
  return {};
}

Status Publisher::Remember(Connection& connection, bool is_ours) {
  MutexLock lock(mutex_);
  if (!is_ours && !settled_.empty()) return {};
  lock.unlock();
  KS_ASSIGN(const Sessions sessions, ReadSessions(connection));
  lock.lock();
  if (is_ours || !(sessions.has_pg_restore || sessions.has_psql)) settled_ = sessions.publication;
  return {};
}

}  // namespace keysieve::postgres

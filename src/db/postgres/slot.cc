#include "db/postgres/slot.h"

#include "base/byte_writer.h"
#include "base/event.h"
#include "base/random.h"
#include "base/text.h"
#include "db/postgres/publication.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

// If keysieve is silent for this long, before the stream or during it, the server drops the slot.
constexpr Duration kMostSilence = 5s;

// The server does not notice a lost client while it waits for transactions. So each try has a time
// limit, which doubles so that long transactions that overlap cannot starve it.
Status Create(Slot& slot) {
  Connection& connection = *slot.connection;
  for (BackOff patience(4s, 24h);;) {
    KS_TRY(connection.Select(Cat("SET lock_timeout = ", Milliseconds(patience.Next()))));
    KS_ASSIGN(slot.published, AllPublished(connection));
    slot.name = Cat("keysieve_", RandomSeed());
    const auto made = connection.SelectOne(Cat("CREATE_REPLICATION_SLOT ", slot.name,
                                               " TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"),
                                           {}, 24h);
    if (connection.error_code() == kLockTimeout) continue;
    KS_TRY(made);
    const auto start = ParseLsn(made->at(1));
    if (!start) return Error{"the slot's position is not understood"};
    slot.start = *start;
    return {};
  }
}

// Under synchronous replication:
//   1. A transaction begins while the slot is being made, and commits before the slot's start.
//   2. It waits for the standby, so a scan does not see it. The slot does not have it either.
// So all transactions that have begun by now must end first.
Status AwaitEarlierWriters(Connection& connection, const std::stop_token& stop) {
  KS_ASSIGN(const auto own, connection.SelectOne("SELECT pg_current_xact_id()"));
  const std::string ended =
      Cat("SELECT pg_snapshot_xmin(pg_current_snapshot()) > ", Literal(own[0]));
  Event never;
  for (BackOff pause(2ms, 500ms);; never.Wait(pause.Next(), stop)) {
    KS_ASSIGN(const auto row, connection.SelectOne(ended));
    if (row[0] == "t") return {};
  }
}

void Cancel(Connector<Connection>& connector, const std::string& server, int process) {
  const auto other = connector.Take();
  if (!other.ok() || (*other)->identity() != server) return;
  std::ignore = (*other)->Select(Cat("SELECT pg_cancel_backend(", process, ")"));
}

// Those that are in use may come free, and one may be that of the node which is being checked.
void CheckRoom(Connection& connection, Findings& findings) {
  const Result<Limits> limits = connection.ReadLimits();
  if (!limits.ok()) return;
  for (const Limit& limit : *limits) {
    const Status room = RequireRoom({&limit, 1}, Need::kStream, 1);
    if (room.ok()) continue;
    const std::string& text = room.error().message;
    limit.most <= limit.left_to_others ? findings.Block(text) : findings.Warn(text);
  }
}

Status RequireRoomForStream(Connection& connection) {
  const Result<Limits> limits = connection.ReadLimits();
  return limits.ok() ? RequireRoom(*limits, Need::kStream, 1) : Status();
}

// Nodes that connect at the same moment would all see the same free walsender. So they take turns,
// by an advisory lock. One that stalls in its turn only delays the others.
Result<std::unique_ptr<Connection>> ConnectInTurn(Connector<Connection>& connector,
                                                  Connection& looker) {
  constexpr const char* kLock = "(1801812339, 1768257125)";  // "keys", "ieve".
  constexpr int kMostWaits = 4;
  bool locked = false;
  for (int waits = 0; waits < kMostWaits && !locked; ++waits) {
    locked = looker.Select(Cat("SELECT pg_advisory_lock", kLock)).ok();
    if (looker.error_code() != kLockTimeout) break;
  }
  const Status room = RequireRoomForStream(looker);
  auto connection = room.ok() ? connector.Connect({}, /*replication=*/true) : room.error();
  if (locked) std::ignore = looker.Select(Cat("SELECT pg_advisory_unlock", kLock));
  return connection;
}

Result<std::unique_ptr<Connection>> ConnectIfRoom(Connector<Connection>& connector) {
  KS_ASSIGN(const auto looker, connector.Take(/*backs_off=*/false));
  // A pooler would keep the lock for a session that others use.
  if (looker->pooled()) return connector.Connect({}, /*replication=*/true);
  KS_TRY(RequireRoomForStream(*looker));
  return ConnectInTurn(connector, *looker);
}

}  // namespace

std::optional<uint64_t> ParseLsn(std::string_view text) {
  const std::vector<std::string_view> halves = Split(text, '/');
  uint64_t lsn = 0;
  for (const std::string_view half : halves) {
    uint32_t value = 0;
    const char* const end = half.end();
    if (half.empty() || std::from_chars(half.begin(), end, value, 16).ptr != end)
      return std::nullopt;
    lsn = lsn << 32 | value;
  }
  return halves.size() == 2 ? std::optional(lsn) : std::nullopt;
}

Status CheckStandbyNames(std::string_view names) {
  if (names.find('*') == std::string::npos && Lower(names).find("keysieve") == std::string::npos)
    return {};
  return Error{
      "synchronous_standby_names would take keysieve for a standby that keeps commits safe; list "
      "the real standbys there by name"};
}

Status CheckStreaming(Connection& connection, Findings& findings) {
  constexpr const char* kFacts = R"sql(
    SELECT quote_ident(current_user), pg_is_in_recovery(), current_setting('wal_level'),
      (SELECT rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r
          WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER'))
        FROM pg_roles WHERE rolname = current_user),
      current_setting('synchronous_standby_names'),
      has_function_privilege(
        (SELECT min(oid) FROM pg_proc WHERE proname = 'pg_logical_emit_message'), 'EXECUTE'),
      (SELECT min(oid)::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message'))sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts));
  if (facts[1] == "t") findings.Block(kIsStandby);
  if (facts[2] != "logical") {
    findings.Block(Cat("wal_level is ", facts[2],
                       "; run: ALTER SYSTEM SET wal_level = logical; and restart the server, or do "
                       "without the promise by database.feed = \"none\""));
  }
  if (facts[3] != "t")
    findings.Block(Cat("this role may not stream changes; allow it with: ALTER ROLE ", facts[0],
                       " REPLICATION;"));
  CheckRoom(connection, findings);
  findings.Require(CheckStandbyNames(facts[4]));
  if (facts[5] != "t")
    findings.Block(
        Cat("this role may not flush the WAL for a fence; run: GRANT EXECUTE ON FUNCTION ",
            facts[6], " TO ", facts[0], ";"));
  return {};
}

Result<Slot> ConnectForSlot(Connector<Connection>& connector) {
  KS_ASSIGN(auto connection, ConnectIfRoom(connector));
  if (connection->standby()) return Error{kIsStandby};
  return Slot{std::move(connection)};
}

Status MakeSlot(Connector<Connection>& connector, Slot& slot, const std::stop_token& stop) {
  Connection& connection = *slot.connection;
  const int process = connection.process_id();
  const std::stop_callback interrupt(stop, [&connection] { connection.Interrupt(); });
  // The stream has names and values as they are stored, since a conversion could fail.
  KS_ASSIGN(const auto standbys,
            connection.SelectOne(Cat("SET idle_session_timeout = ", Milliseconds(kMostSilence),
                                     "; SET wal_sender_timeout = ", Milliseconds(kMostSilence),
                                     "; SET client_encoding = SQL_ASCII;"
                                     " SELECT current_setting('synchronous_standby_names')")));
  KS_TRY(CheckStandbyNames(standbys[0]));
  // The server goes through this much of a large transaction at a time, while fences wait.
  KS_TRY(connection.Select(
      "SELECT set_config(name, least(setting::int, 4096)::text, false) FROM pg_settings"
      " WHERE name = 'logical_decoding_work_mem'"));
  const Status created = Create(slot);
  if (!created.ok() && stop.stop_requested()) Cancel(connector, connection.identity(), process);
  KS_TRY(created);
  return standbys[0].empty() ? Status() : AwaitEarlierWriters(connection, stop);
}

Status StartStream(Slot& slot, uint64_t from) {
  const auto hex = [](uint64_t half) { return ToHex(ByteWriter().Big(half, 4).bytes()); };
  return slot.connection
      ->Select(Cat("START_REPLICATION SLOT ", slot.name, " LOGICAL ", hex(from >> 32), "/",
                   hex(from & UINT32_MAX),
                   " (proto_version '2', streaming 'on', publication_names 'keysieve')"))
      .status();
}

}  // namespace keysieve::postgres

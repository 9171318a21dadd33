#include "db/postgres/slot.h"

#include "base/byte_writer.h"
#include "base/random.h"
#include "base/text.h"

namespace keysieve::postgres {

using namespace std::chrono_literals;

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
      current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
      current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication),
      current_setting('synchronous_standby_names'),
      has_function_privilege(
        (SELECT min(oid) FROM pg_proc WHERE proname = 'pg_logical_emit_message'), 'EXECUTE'),
      (SELECT count(*) FROM pg_replication_slots WHERE slot_name LIKE 'keysieve\_%'),
      (SELECT min(oid)::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message'))sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts));
  if (facts[1] == "t") findings.Block("the server is a standby; point database.url at the primary");
  if (facts[2] != "logical") {
    findings.Block(Cat("wal_level is ", facts[2],
                       "; run: ALTER SYSTEM SET wal_level = logical; and restart the server, or do "
                       "without the promise by database.feed = \"none\""));
  }
  if (facts[3] != "t")
    findings.Block(Cat("this role may not stream changes; allow it with: ALTER ROLE ", facts[0],
                       " REPLICATION;"));
  for (const auto& [free, setting] :
       {std::pair(facts[4], "max_replication_slots"), std::pair(facts[5], "max_wal_senders")}) {
    if (ParseNumber<int>(free).value_or(0) > 0) continue;
    const std::string text =
        Cat("all of ", setting, " are in use; raise it with ALTER SYSTEM, and restart the server");
    // One of them may be that of the daemon which is being checked or reloaded.
    facts[8] == "0" ? findings.Block(text) : findings.Warn(text);
  }
  findings.Require(CheckStandbyNames(facts[6]));
  if (facts[7] != "t")
    findings.Block(
        Cat("this role may not flush the WAL for a fence; run: GRANT EXECUTE ON FUNCTION ",
            facts[9], " TO ", facts[0], ";"));
  return {};
}

Result<uint64_t> StartStream(Connection& replication, Duration silence) {
  KS_ASSIGN(const auto standbys, replication.SelectOne("SHOW synchronous_standby_names"));
  KS_TRY(CheckStandbyNames(standbys.at(0)));
  // If keysieve freezes, before the stream or during it, the server drops the slot.
  for (const char* setting : {"idle_session_timeout", "wal_sender_timeout"}) {
    KS_TRY(replication.Select(Cat("SET ", setting, " = ", Milliseconds(silence))));
  }
  const std::string slot = Cat("keysieve_", RandomSeed());
  KS_ASSIGN(const auto made,
            replication.SelectOne(Cat("CREATE_REPLICATION_SLOT ", slot,
                                      " TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"),
                                  {}, 24h));
  const auto start = ParseLsn(made.at(1));
  if (!start) return Error{"the slot's position is not understood"};
  KS_TRY(replication.Select(Cat("START_REPLICATION SLOT ", slot,
                                " LOGICAL 0/0 (proto_version '1', publication_names 'keysieve')")));
  return *start;
}

Error ReadStream(Connection& replication, PgoutputDecoder& decoder, Duration silence,
                 const std::function<void()>& moved) {
  constexpr Duration kReportInterval = 500ms;
  TimePoint heard = SystemClock().Now();
  for (TimePoint report_at = heard;;) {
    if (const TimePoint now = SystemClock().Now(); now >= report_at) {
      report_at = now + kReportInterval;
      ByteWriter report;  // Written, flushed and applied; no time; a reply, please.
      const uint64_t lsn = decoder.position();
      report.Bytes("r").Big(lsn, 8).Big(lsn, 8).Big(lsn, 8).Big(0, 8).Big(1, 1);
      KS_TRY(replication.Send(report.bytes()));
    }
    KS_ASSIGN(const std::string_view message, replication.Receive(kReportInterval));
    if (message.empty()) {
      if (SystemClock().Now() - heard > silence)
        return Error{Cat("it was silent for ", Milliseconds(silence), " ms")};
      continue;
    }
    heard = SystemClock().Now();
    const uint64_t before = decoder.position();
    KS_TRY(decoder.Decode(message));
    if (decoder.position() != before) moved();
  }
}

}  // namespace keysieve::postgres

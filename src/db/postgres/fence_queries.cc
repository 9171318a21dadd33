#include "db/postgres/fence_queries.h"

#include "base/text.h"
#include "db/postgres/fingerprint.h"
#include "db/postgres/key_index.h"
#include "db/postgres/slot.h"
#include "db/postgres/table_list.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

Duration Until(TimePoint deadline) {
  return std::max<Duration>(deadline - SystemClock().Now(), 10ms);
}

// Fingerprints take time for each partition, so a fence only asks for a stamp, which changes
// whenever they may have. The server's cache of prepared statements provides it:
//   1. A regclass constant makes the statement depend on that relation, and takes no lock. The
//      planner drops these, so they cost nothing to run.
//   2. A commit that changes a relation's definition, its partitions or where it is published
//      invalidates such statements in all sessions before it returns.
//   3. The statement is then parsed again, which is when 'now' becomes a constant.
// Renaming the publication does none of that, so its row is part of the stamp. Neither does a
// change of `types`, or a new name for the table above a shard.
std::string HeadQuery(std::span<const uint32_t> relations, const std::set<std::string>& types,
                      std::span<const TablePattern> patterns) {
  std::string constants = "NULL::regclass";
  for (const uint32_t oid : relations) constants += Cat(",'", oid, "'::regclass");
  return Cat(
      "SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn(), pg_current_snapshot(),"
      " current_setting('synchronous_standby_names'), 'now'::timestamptz,"
      " (SELECT xmin FROM pg_publication WHERE pubname = 'keysieve'), ",
      StampOfTables(patterns), ", ", StampOfTypes(types), ", CASE WHEN false THEN ARRAY[",
      constants, "] END");
}

}  // namespace

Result<FenceQueries::Head> FenceQueries::Ask(Dispatcher& dispatcher, uint64_t follows,
                                             TimePoint deadline) {
  if (std::exchange(follows_, follows) != follows) {
    patterns_ = dispatcher.patterns();
    query_ = HeadQuery(dispatcher.tables(), dispatcher.MutableTypes(), patterns_);
    listed_stamp_.clear();
    checked_stamp_.clear();
  }
  KS_ASSIGN(const Rows rows, connection_->SelectPrepared(query_, Until(deadline)));
  const std::vector<std::string>& row = rows.at(0);
  const auto inserted = ParseLsn(row[0]);
  if (!inserted) return Error{"the server's WAL position is not understood"};
  if (std::string stamp = Cat(row[4], " ", row[5], " ", row[6], " ", row[7]);
      stamp != checked_stamp_) {
    KS_TRY(CheckFingerprints(dispatcher, deadline));
    checked_stamp_ = std::move(stamp);
  }
  if (row[6] != listed_stamp_) {
    KS_ASSIGN(const TableList list, TableList::Read(*connection_, patterns_, Until(deadline)));
    dispatcher.ReportTables([&list](const auto& patterns) { return list.Matching(patterns); });
    listed_stamp_ = row[6];
  }
  return Head{*inserted, ParseLsn(row[1]) >= inserted, row[2], row[3]};
}

Status FenceQueries::CheckFingerprints(Dispatcher& dispatcher, TimePoint deadline) {
  const std::vector<std::string> tables = dispatcher.TableNames();
  const std::string sql =
      Cat("SELECT name, ", FingerprintOf("name"), ", (SELECT string_agg(", kIndexShape,
          "::text, ' ') FROM pg_index WHERE indrelid = to_regclass(name) AND indisvalid)"
          " FROM unnest($1::text[]) AS name");
  KS_ASSIGN(const Rows rows, connection_->Select(sql, {ArrayOf(tables)}, Until(deadline)));
  std::map<std::string, Catalogued> fingerprints;
  for (const auto& row : rows) {
    Catalogued& table = fingerprints[row[0]] = {row[1]};
    for (const std::string_view shape : Split(row[2], ' ')) table.index_shapes.emplace(shape);
  }
  dispatcher.CheckFingerprints(fingerprints);
  return {};
}

Status FenceQueries::Flush(TimePoint deadline) {
  return connection_
      ->Select("SELECT pg_logical_emit_message(true, 'keysieve', '')", {}, Until(deadline))
      .status();
}

}  // namespace keysieve::postgres

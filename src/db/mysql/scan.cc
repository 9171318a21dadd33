#include "db/mysql/scan.h"

#include <mysqld_error.h>

#include <algorithm>
#include <array>
#include <utility>

#include "db/key_pager.h"
#include "db/sql_source.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kLeastRowsToEstimate = 100'000;
constexpr Duration kCountLimit = 1s;

constexpr Duration kPageLimit = 2s;  // When the server ends a page.
constexpr size_t kFirstPageRows = 10'000;
constexpr size_t kMostPageRows = 200'000;
constexpr size_t kKeysPerVisit = 2048;

// SQL for a value as the scan has read it.
std::string Literal(const ColumnInfo& column, std::string_view value) {
  if (!column.charset.empty()) return TextLiteral(value, column.charset);
  const bool plain =
      !value.empty() && value.find_first_not_of("0123456789abcdef-:. ") == std::string::npos;
  if (!plain || column.IsAnyOf({"binary", "varbinary"})) return BytesLiteral(value);
  return column.IsInteger() || column.type == "decimal" ? std::string(value) : Quote(value, '\'');
}

// Returns false if a part is NULL.
bool ReadScanned(const LoggedKey& logged, Row row, Key& key) {
  return ReadKey(logged.parts.size(), key, [&](size_t i, Key& part) {
    const KeyColumn& column = logged.parts[i];
    const std::string_view value = row[i].value_or("");
    if (column.to_utf8) {
      part = column.FromBytes(value).value_or(Key{.exact = false});
    } else {
      ParsePrinted(column.codec, value, BytesAs::kRaw, part);
    }
    return row[i].has_value();
  });
}

Status PrepareForScan(Connection& connection) {
  KS_TRY(connection.LimitStatements(kPageLimit));
  // Keys as the binlog has them, and times that never repeat. A wait for a lock ends before the
  // page's time does.
  return connection.Query(
      "SET character_set_results = binary, time_zone = '+00:00', lock_wait_timeout = 1");
}

Result<uint64_t> ScanOnce(Connection& connection, Isolation isolation, const Table& table,
                          const Source::KeyVisitor& visit, const ScanPatience& patience) {
  KeyPager pager(table, visit, kFirstPageRows, kKeysPerVisit);
  std::vector<std::string> last(table.order.size());
  const auto take = [&](Row row) {
    const bool has_key = ReadScanned(table.logged_key, row, pager.slot());
    pager.Add(has_key && (table.where.empty() || row.back() == "1"));
    for (size_t i = 0; pager.page_full() && i < last.size(); ++i) {
      last[i] = Literal(table.order_columns[i], row[table.order[i].selected].value_or(""));
    }
    return pager.wanted();
  };
  while (pager.NextPage()) {
    // A try that fails may already have overwritten `last`.
    const std::vector<std::string> after(last.begin(), last.end());
    for (const TimePoint first_try = SystemClock().Now();;) {
      const TimePoint start = SystemClock().Now();
      const Status read =
          connection.Run(isolation, std::array{Connection::Step{pager.Statement(after), take}});
      const TimePoint now = SystemClock().Now();
      pager.OnTried(read.ok(), now - start, /*bytes=*/0, kMostPageRows);
      if (read.ok()) break;
      if (!connection.ran_out_of_time()) return read.error();
      KS_TRY(patience.After(read.error(), connection.met_lock(), first_try, now));
    }
  }
  return pager.Finish();
}

}  // namespace

Result<uint64_t> CountRows(Connection& connection, const Table& table, Duration patience) {
  if (table.skips_rows()) {
    KS_TRY(PrepareForScan(connection));
    return ScanOnce(connection, Isolation::kCommitted, table, [](auto) { return true; },
                    {table.name.ToString(), SystemClock().Now(), patience});
  }
  KS_ASSIGN(
      const auto statistics,
      connection.SelectOne("SELECT TABLE_ROWS FROM information_schema.TABLES" + Where(table.name)));
  const uint64_t estimate = ParseNumber<uint64_t>(statistics[0]).value_or(0);
  KS_TRY(connection.LimitStatements(kCountLimit));
  const auto ask = [&](const std::string& what) -> Result<uint64_t> {
    const auto row = connection.SelectOne(Cat("SELECT ", what, " FROM ", table.name.Quoted()));
    if (row.ok()) return ParseNumber<uint64_t>((*row)[0]).value_or(UINT64_MAX);
    // InnoDB's parallel count reports the time limit as if it had been killed.
    const bool slow =
        connection.ran_out_of_time() || connection.last_error() == ER_QUERY_INTERRUPTED;
    return slow ? Result<uint64_t>(estimate) : row.error();
  };
  // Counting takes as long as a pass of the scan. Ids with few gaps give a close bound for free.
  if (estimate >= kLeastRowsToEstimate && table.codec.is_integer()) {
    const std::string& key = table.key[0].expression;
    KS_ASSIGN(const uint64_t bound,
              ask(Cat("CAST(MAX(", key, ") AS DECIMAL(21)) - MIN(", key, ") + 1")));
    if (bound <= estimate + estimate / 5) return bound;
  }
  if (estimate > kMostRowsToCount) return estimate;
  return ask("COUNT(*)");
}

// The first pass finds rows that were logged before the call and are not yet committed, as with
// XA PREPARE. The second finds those that the first saw deleted by a transaction that then rolls
// back. Neither takes a row lock.
Result<uint64_t> ScanKeys(Connection& connection, const Table& table,
                          const Source::KeyVisitor& visit, Duration patience) {
  KS_TRY(PrepareForScan(connection));
  const ScanPatience waits{table.name.ToString(), SystemClock().Now(), patience};
  KS_TRY(ScanOnce(connection, Isolation::kUncommitted, table, visit, waits));
  return ScanOnce(connection, Isolation::kCommitted, table, visit, waits);
}

}  // namespace keysieve::mysql

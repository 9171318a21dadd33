#include <algorithm>

#include "base/event.h"
#include "base/hash.h"
#include "db/key_pager.h"
#include "db/postgres/client.h"
#include "db/postgres/row_reader.h"
#include "db/row_lists.h"
#include "db/sql_source.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr const char* kAnotherServer = "the address now leads to another server";
constexpr size_t kFirstPage = 2'000;
constexpr size_t kLargestPage = 50'000;

bool TimedOut(const Connection& connection) {
  return connection.error_code() == kStatementTimeout || connection.error_code() == kLockTimeout;
}

std::string KeyTypes(const Table& table) {
  std::string types = table.bypass_reason;
  for (const Table::Part& part : table.parts) types += Cat(" ", part.type, " ", part.equals);
  return types;
}

class PostgresSource final : public SqlSource<Table> {
 public:
  PostgresSource(Client& client, const Table& table, bool followed)
      : SqlSource(table, table.from, KeyTypes(table), client.scanned_keys),
        client_(client),
        followed_(followed),
        reader_(client, table_) {}

  Result<ReadResult> Read(std::span<const Key> keys) override {
    if (table_.unique) return ReadPicked(keys, Pick::kFirst);
    return ReadLists(table_, keys, std::bind_front(&PostgresSource::ReadPicked, this));
  }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    const Writers writers = client_.invisible.All();
    KS_ASSIGN(RowReader::Found found, reader_.ReadRange(after, limit));
    if (followed_ && found.server != table_.server) return Error{kAnotherServer};
    ReadResult& result = found.result;
    if (result.rows.empty()) return std::move(result);
    KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(found.snapshot));
    if (writers.many()) client_.invisible.RemoveSeenBy(snapshot, Hash(found.server));
    if (snapshot.SeesAll(writers)) return std::move(result);
    for (const StoredRow& row : result.rows) result.unsettled.push_back(row.key.id);
    return std::move(result);
  }

  // The planner's estimate, if the rows are too many to count in a second.
  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    if (table_.skips_rows()) return Scan([](auto) { return true; }, stop);
    const std::optional<uint64_t> few = CountIfFew();
    found_few_ = few.has_value();
    if (few) return *few;
    KS_ASSIGN(const auto connection, ConnectForBuild());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_TRY(connection->Set({"enable_seqscan = on"}));
    std::string plan;
    KS_TRY(Patiently(*connection, SystemClock().Now(), [&]() -> Status {
      KS_ASSIGN(const auto row,
                connection->SelectOne("EXPLAIN (FORMAT YAML) SELECT FROM " + table_.name));
      plan = row[0];
      return {};
    }));
    constexpr std::string_view kRows = "Plan Rows: ";
    const size_t at = plan.find(kRows);
    uint64_t rows =
        at == std::string::npos ? 0 : std::strtoull(&plan[at + kRows.size()], nullptr, 10);
    if (rows > kMostRowsToCount) return rows;
    const Status counted = connection->ReadPage(
        "SELECT count(*) FROM " + table_.name,
        [&](Row row) { rows = ParseNumber<uint64_t>(row[0].value_or("")).value_or(0); });
    if (!TimedOut(*connection)) KS_TRY(counted);
    return rows;
  }

  // Each page has a snapshot of its own, so a long scan does not hold back VACUUM.
  Result<uint64_t> VisitKeys(const KeyVisitor& visit, const std::stop_token& stop) override {
    if (found_few_.exchange(false)) {
      if (Result<uint64_t> rows = ScanFew(visit); rows.ok()) return rows;
    }
    KS_ASSIGN(const auto connection, ConnectForBuild());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_TRY(AwaitDelivered(*connection, stop, 5 * client_.endpoint().timeout));
    return ReadPages(*connection, visit, /*retries=*/true);
  }

 private:
  // Over a connection for reads, so it waits for nothing.
  Result<uint64_t> ScanFew(const KeyVisitor& visit) {
    KS_ASSIGN(const auto connection, client_.Take());
    KS_TRY(RequireScannable(*connection));
    KS_TRY(AwaitDelivered(*connection, {}, /*patience=*/0s));
    return ReadPages(*connection, visit, /*retries=*/false);
  }

  Result<uint64_t> ReadPages(Connection& connection, const KeyVisitor& visit, bool retries) {
    KeyPager pager(table_, visit, kFirstPage);
    std::vector<std::string> last(table_.order.size());
    std::vector<std::string> page_end = last;
    const auto read_page = [&] {
      const TimePoint start = SystemClock().Now();
      size_t bytes = 0;
      Status status = connection.ReadPage(pager.Statement(last), [&](Row row) {
        ReadKey(table_.key.size(), pager.slot(), [&](size_t i, Key& part) {
          bytes += row[i].value_or("").size();
          return ParsePrinted(codec().parts()[i], row[i].value_or(""), BytesAs::kHex, part);
        });
        pager.Add(table_.where.empty() || row.back() == "1");
        for (size_t i = 0; pager.page_full() && i < last.size(); ++i) {
          const size_t part = table_.order[i].selected;
          page_end[i] = Cat(Literal(row[part].value_or("")), "::", table_.parts[part].type);
        }
      });
      pager.OnTried(status.ok(), SystemClock().Now() - start, bytes, kLargestPage);
      return status;
    };
    for (const TimePoint began = SystemClock().Now(); pager.NextPage();) {
      KS_TRY(retries ? Patiently(connection, began, read_page) : read_page());
      last = page_end;
    }
    return pager.Finish();
  }

  void Describe(NamedTable& named) const override {
    named.server = table_.server;
    named.schema = table_.schema;
    for (size_t i = 0; i < named.key.size(); ++i) {
      const std::string& type = table_.parts[i].indexed_type;
      if (type.ends_with("int2") || type == "smallint") named.key[i].bits = 16;
      if (type.ends_with("int4") || type == "integer") named.key[i].bits = 32;
    }
  }

  Result<ReadResult> ReadPicked(std::span<const Key> keys, Pick pick) {
    std::vector<Writers> writers;
    for (const Key& key : keys) writers.push_back(client_.invisible.Touching(key));
    KS_ASSIGN(RowReader::Found found, reader_.Read(keys, pick));
    KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(found.snapshot));
    if (std::ranges::any_of(writers, &Writers::many))
      client_.invisible.RemoveSeenBy(snapshot, Hash(found.server));
    const bool unwatched = followed_ && found.server != table_.server;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (unwatched || !snapshot.SeesAll(writers[i])) found.result.unsettled.push_back(keys[i].id);
    }
    return std::move(found.result);
  }

  // A new connection costs more than a small table does.
  std::optional<uint64_t> CountIfFew() {
    constexpr uint64_t kFew = 10'000;
    constexpr uint64_t kFewBytes = 512 << 10;
    const auto connection = client_.Take();
    if (!connection.ok()) return std::nullopt;
    uint64_t rows = kFew;
    const Status counted =
        (*connection)
            ->ReadPage(
                Cat("SELECT (SELECT count(*) FROM (SELECT FROM ", table_.name, " LIMIT ", kFew,
                    ") few) WHERE pg_relation_size(", Literal(table_.name), ") < ", kFewBytes),
                [&](Row row) { rows = ParseNumber<uint64_t>(row[0].value_or("")).value_or(kFew); });
    return counted.ok() && rows < kFew ? std::optional(rows) : std::nullopt;
  }

  // A scan of any other server could lack rows that the feed has passed.
  Status RequireScannable(const Connection& connection) const {
    if (followed_ && connection.identity() != table_.server) return Error{kAnotherServer};
    if (connection.standby() && !client_.takes_any_server()) {
      return Error{
          "the server is a standby; point database.url at the primary, or accept its lag "
          "by database.allow_replica and database.feed = \"none\""};
    }
    return {};
  }

  Result<std::unique_ptr<Connection>> ConnectForBuild() {
    KS_ASSIGN(auto connection, client_.Connect(client_.patience()));
    KS_TRY(RequireScannable(*connection));
    KS_TRY(connection->Set({"statement_timeout = 1000", "enable_sort = off"}));
    return connection;
  }

  // Tries again while the server ends the statement for its time, or for its wait for a lock.
  Status Patiently(const Connection& connection, TimePoint scan_began,
                   const std::function<Status()>& attempt) const {
    const ScanPatience patience{table_.name, scan_began, client_.patience()};
    for (const TimePoint first_try = SystemClock().Now();;) {
      Status status = attempt();
      if (status.ok() || !TimedOut(connection)) return status;
      const bool met_lock = connection.error_code() == kLockTimeout;
      KS_TRY(patience.After(status.error(), met_lock, first_try, SystemClock().Now()));
    }
  }

  // Rows that the feed delivered before the build began must be visible to its scan.
  Status AwaitDelivered(Connection& connection, const std::stop_token& stop, Duration patience) {
    const Writers delivered = client_.invisible.All();
    const TimePoint deadline = SystemClock().Now() + patience;
    for (Event never;; never.Wait(5ms, stop)) {
      KS_ASSIGN(const auto row, connection.SelectOne("SELECT pg_current_snapshot()"));
      KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(row[0]));
      if (snapshot.SeesAll(delivered)) return {};
      if (SystemClock().Now() >= deadline)
        return Error{"a commit is not visible yet; it may be waiting for a synchronous standby"};
    }
  }

  Client& client_;
  const bool followed_;
  RowReader reader_;
  std::atomic<bool> found_few_{false};  // In the count before a scan.
};

}  // namespace

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const auto connection, Take());
  return DescribeTable(*connection, spec);
}

std::shared_ptr<Source> Client::NewSource(const Table& table, bool followed) {
  return std::make_shared<PostgresSource>(*this, table, followed);
}

}  // namespace keysieve::postgres

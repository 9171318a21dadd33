#include "base/event.h"
#include "db/postgres/client.h"
#include "db/sql_source.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr size_t kScanPage = 50'000;

// Empty if no value of the column can equal the key.
using Parameter = std::optional<std::string>;
constexpr Dialect<Parameter> kParameters{
    .integer =
        [](const Key& key) {
          return KeyCodec::ToSigned(key) ? Parameter(KeyCodec::ToDecimal(key)) : std::nullopt;
        },
    .text =
        [](std::string_view text) {
          return text.find('\0') == std::string::npos ? Parameter(text) : std::nullopt;
        },
    .uuid = [](std::string_view bytes) { return Parameter(ToHex(bytes)); },
    .bytes = [](std::string_view bytes) { return Parameter("\\x" + ToHex(bytes)); }};

class PostgresSource final : public SqlSource<Table> {
 public:
  // The join gives a row, and so the snapshot, also when no key is found.
  PostgresSource(Client& client, const Table& table)
      : SqlSource(table, "SELECT pg_current_snapshot(), pg_is_in_recovery(), ",
                  Cat("(SELECT) one LEFT JOIN ", table.from, " ON ", table.key_expression, " ",
                      table.equals, " ANY ($1::", table.key_type, "[])"),
                  table.bypass_reason),
        client_(client) {}

  Result<ReadResult> Read(std::span<const Key> keys) override {
    std::vector<std::string> values;
    std::vector<std::vector<uint32_t>> writers;
    for (const Key& key : keys) {
      if (auto value = kParameters.ValueOf(codec(), key)) values.push_back(std::move(*value));
      writers.push_back(client_.invisible.Touching(key));
    }
    ReadResult result;
    std::string seen;
    KS_ASSIGN(const auto connection, client_.Take());
    KS_TRY(connection->Query(select_, {ArrayOf(values)}, [&](Row row) {
      if (seen.empty()) seen = row[0].value_or("");
      if (row[1] == "t" && !client_.endpoint().allow_replica) {
        result.may_lack_rows = Error{"the database is a standby, and may lack new rows"};
      }
      if (row[2]) result.rows.push_back(ToStoredRow(row.subspan(2)));
    }));
    KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(seen));
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!snapshot.SeesAll(writers[i])) result.unsettled.push_back(keys[i].id);
    }
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    constexpr const char* kEstimate = R"sql(
      SELECT sum(greatest(reltuples, 0))::int8 FROM tree JOIN pg_class USING (oid)
      WHERE relkind = 'r')sql";
    KS_ASSIGN(auto count, connection->SelectOne(WithTree("$1") + kEstimate, {table_.name}));
    if (ParseNumber<uint64_t>(count[0]).value_or(0) <= kMostRowsToCount) {
      KS_ASSIGN(count, connection->SelectOne("SELECT count(*) FROM " + table_.name));
    }
    return ParseNumber<uint64_t>(count[0]).value_or(0);
  }

  // Each page has a snapshot of its own, so a long scan does not hold back VACUUM.
  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_TRY(AwaitDelivered(*connection, stop));
    KeyPager pager(table_, visit, kScanPage);
    for (Parameters last; pager.NextPage();) {
      KS_TRY(connection->Query(
          pager.Statement("$1::" + table_.key_type), Parameters(last), [&](Row row) {
            ParsePrinted(codec(), row[0].value_or(""), BytesAs::kHex, pager.Add());
            if (pager.page_full()) last = {std::string(row[0].value_or(""))};
          }));
    }
    return pager.Finish();
  }

 private:
  // Rows that the feed delivered before the build began must be visible to its scan.
  Status AwaitDelivered(Connection& connection, const std::stop_token& stop) {
    const std::vector<uint32_t> delivered = client_.invisible.All();
    const TimePoint deadline = SystemClock().Now() + 5 * client_.endpoint().timeout;
    for (Event never; SystemClock().Now() < deadline; never.Wait(5ms, stop)) {
      KS_ASSIGN(const auto row, connection.SelectOne("SELECT pg_current_snapshot()"));
      KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(row[0]));
      if (snapshot.SeesAll(delivered)) return {};
    }
    return Error{"a commit is not visible yet; it may be waiting for a synchronous standby"};
  }

  StoredRow ToStoredRow(Row row) const {
    const auto read = [row](size_t i, Field& field) {
      field.value = row[i + 1];
      if (field.kind == ValueKind::kBinary && field.value && field.value->starts_with("\\x")) {
        field.value = field.buffer = FromHex(field.value->substr(2)).value_or("");
      }
    };
    StoredRow stored{{}, RowToJson(table_.served, read)};
    ParsePrinted(codec(), row[0].value_or(""), BytesAs::kHex, stored.key);
    return stored;
  }

  Client& client_;
};

}  // namespace

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const auto connection, Take());
  return DescribeTable(*connection, spec);
}

std::shared_ptr<Source> Client::NewSource(const Table& table) {
  return std::make_shared<PostgresSource>(*this, table);
}

}  // namespace keysieve::postgres

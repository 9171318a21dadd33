#include "db/postgres/postgres_source.h"

#include "base/event.h"
#include "base/text.h"
#include "db/postgres/followers.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr size_t kScanPage = 50'000;
constexpr uint64_t kMostRowsToCount = 20'000'000;

class PostgresSource final : public Source {
 public:
  PostgresSource(Client& client, Table table)
      : client_(client),
        table_(std::move(table)),
        origin_(Cat(table_.name, " on ", table_.server)),
        key_("t." + Quote(table_.key, '"')) {
    // The join gives a row, and so the snapshot, also when no key is found.
    select_ = "SELECT pg_current_snapshot(), pg_is_in_recovery(), " + key_;
    for (const Table::Column& column : table_.served) select_ += ", " + column.expression;
    select_ += Cat(" FROM (SELECT) one LEFT JOIN ", table_.name, " t ON ", key_, " ", table_.equals,
                   " ANY ($1::", table_.key_type, "[])");
    schema_ = select_ + table_.bypass_reason;
    for (const Table::Column& column : table_.served) schema_ += Cat(static_cast<int>(column.kind));
  }

  const KeyCodec& codec() const override { return table_.codec; }
  const std::string& schema() const override { return schema_; }
  const std::string& origin() const override { return origin_; }
  std::string bypass_reason() const override { return table_.bypass_reason; }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    std::vector<std::string> values;
    std::vector<std::vector<uint32_t>> writers;
    for (const Key& key : keys) {
      if (auto value = ValueOf(key)) values.push_back(std::move(*value));
      writers.push_back(client_.in_doubt.Touching(key));
    }
    ReadResult result;
    std::string seen;
    KS_ASSIGN(const auto connection, client_.pool.Take());
    KS_TRY(connection->Query(select_, {ArrayOf(values)}, [&](Row row) {
      if (seen.empty()) seen = row[0].value_or("");
      if (row[1] == "t" && !client_.connector.endpoint().allow_replica) {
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
    KS_ASSIGN(const auto connection, ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_ASSIGN(auto count, connection->SelectOne(
                              WithTree("$1") + " SELECT sum(greatest(reltuples, 0))::int8 FROM "
                                               "tree JOIN pg_class USING (oid) WHERE relkind = 'r'",
                              {table_.name}));
    if (ParseNumber<uint64_t>(count[0]).value_or(0) <= kMostRowsToCount) {
      KS_ASSIGN(count, connection->SelectOne("SELECT count(*) FROM " + table_.name));
    }
    return ParseNumber<uint64_t>(count[0]).value_or(0);
  }

  // Each page has a snapshot of its own, so a long scan does not hold back VACUUM.
  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_TRY(AwaitDelivered(*connection, stop));
    std::vector<Key> page;
    Parameters last;
    for (uint64_t rows = 0;;) {
      page.clear();
      const std::string condition = last.empty() ? " IS NOT NULL" : " > $1::" + table_.key_type;
      std::string text;
      KS_TRY(connection->Query(
          Cat("SELECT ", key_, " FROM ", table_.name, " t WHERE ", key_, condition,
              " ORDER BY 1 LIMIT ", kScanPage),
          last, [&](Row row) { page.push_back(KeyOf(text = row[0].value_or(""))); }));
      rows += page.size();
      if (!visit(page)) return Error{"the scan was ended early"};
      if (page.size() < kScanPage) return rows;
      last = {text};
    }
  }

 private:
  Result<std::unique_ptr<Connection>> ConnectPatiently() {
    return client_.connector.Connect(30 * client_.connector.endpoint().timeout);
  }

  // Rows that the feed delivered before the build began must be visible to its scan.
  Status AwaitDelivered(Connection& connection, const std::stop_token& stop) {
    const std::vector<uint32_t> delivered = client_.in_doubt.All();
    const TimePoint deadline = SystemClock().Now() + 5 * client_.connector.endpoint().timeout;
    for (Event never; SystemClock().Now() < deadline; never.Wait(5ms, stop)) {
      KS_ASSIGN(const auto row, connection.SelectOne("SELECT pg_current_snapshot()"));
      KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(row[0]));
      if (snapshot.SeesAll(delivered)) return {};
    }
    return Error{"a commit is not visible yet; it may be waiting for a synchronous standby"};
  }

  // Empty if no value of the column can equal the key.
  std::optional<std::string> ValueOf(const Key& key) const {
    if (codec().type() == KeyType::kInteger) {
      return KeyCodec::ToSigned(key) ? std::optional(KeyCodec::ToDecimal(key)) : std::nullopt;
    }
    if (codec().type() != KeyType::kText)
      return (codec().type() == KeyType::kBinary ? "\\x" : "") + ToHex(key.id);
    return key.spelling.find('\0') == std::string::npos ? std::optional(key.spelling)
                                                        : std::nullopt;
  }

  // Not exact if the column's type has changed since it was described.
  Key KeyOf(std::string_view text) const {
    return KeyFromText(codec(), text).value_or(Key{.exact = false});
  }

  StoredRow ToStoredRow(Row row) const {
    RowWriter writer;
    for (size_t i = 0; i < table_.served.size(); ++i) {
      const auto& [name, expression, kind] = table_.served[i];
      const auto& value = row[i + 1];
      if (!value) {
        writer.AddNull(name);
      } else if (kind == ValueKind::kBinary && value->starts_with("\\x")) {
        writer.Add(name, kind, FromHex(value->substr(2)).value_or(""));
      } else {
        writer.Add(name, kind, *value);
      }
    }
    return {KeyOf(*row[0]), std::move(writer).Finish()};
  }

  Client& client_;
  const Table table_;
  const std::string origin_;
  const std::string key_;
  std::string select_;
  std::string schema_;
};

}  // namespace

std::shared_ptr<Source> NewSource(Client& client, Table table) {
  return std::make_shared<PostgresSource>(client, std::move(table));
}

}  // namespace keysieve::postgres

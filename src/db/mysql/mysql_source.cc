#include "db/mysql/mysql_source.h"

#include <mysqld_error.h>

#include <algorithm>
#include <unordered_set>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

constexpr size_t kScanPage = 200'000;
constexpr size_t kKeysPerVisit = 2048;
constexpr uint64_t kLeastRowsToEstimate = 100'000;
constexpr uint64_t kMostRowsToCount = 20'000'000;
// MySQL's own, which the MariaDB headers lack.
constexpr unsigned kLockNowait = 3572;
constexpr unsigned kImpossibleConversion = 3988;

bool IsBusy(unsigned error) { return error == kLockNowait || error == ER_LOCK_WAIT_TIMEOUT; }

// A literal has a character that the column's charset lacks.
bool IsUnconvertible(unsigned error) {
  return error == ER_CANT_AGGREGATE_2COLLATIONS || error == ER_CANT_AGGREGATE_3COLLATIONS ||
         error == ER_CANT_AGGREGATE_NCOLLATIONS || error == kImpossibleConversion;
}

// ZEROFILL pads a number, which JSON does not allow.
std::string_view WithoutPadding(std::string_view number) {
  while (number.size() > 1 && number[0] == '0' && std::isdigit(number[1]) != 0)
    number.remove_prefix(1);
  return number;
}

class MysqlSource final : public Source {
 public:
  MysqlSource(Client& client, Table table)
      : client_(client),
        table_(std::move(table)),
        origin_(Cat(table_.name.Quoted(), " on ", table_.server)),
        key_(Quote(table_.key_name, '`')),
        // Without the hint, a long IN list can become a scan that locks other rows.
        from_(Cat(" FROM ", table_.name.Quoted(), " FORCE INDEX (", Quote(table_.index, '`'), ")")),
        select_("SELECT " + key_) {
    for (const Table::Column& column : table_.served) select_ += ", " + column.expression;
    schema_ = Cat(select_, from_, " ", table_.key_type);
    for (const Table::Column& column : table_.served) schema_ += Cat(static_cast<int>(column.kind));
  }

  const KeyCodec& codec() const override { return table_.key.codec; }
  const std::string& schema() const override { return schema_; }
  const std::string& origin() const override { return origin_; }
  std::string bypass_reason() const override { return table_.bypass_reason; }

  // A change is logged before it is visible, so a plain read after its event can still see the old
  // state. Until then the writer holds the row's lock; what is read under that lock is settled.
  Result<ReadResult> Read(std::span<const Key> all) override {
    KS_ASSIGN(const auto connection, client_.pool.Take());
    const std::string share = connection->server().mariadb ? " LOCK IN SHARE MODE" : " FOR SHARE";
    ReadResult result{.statements = 0};
    if (client_.demoted)
      result.may_lack_rows = Error{"the database is read-only, and may lack new rows"};
    std::vector<Key> keys(all.begin(), all.end());
    const auto read = [&](const std::string& lock) {
      return Select(*connection, lock, keys, result);
    };
    const auto unsettle = [&result](const std::vector<Key>& those) {
      for (const Key& key : those) result.unsettled.push_back(key.id);
    };

    Status locked = read(share + " NOWAIT");
    if (!locked.ok() && IsUnconvertible(connection->last_error())) {
      if (keys.size() == 1) return result;
      std::erase_if(keys, [this](const Key& key) {
        return table_.collation && !table_.collation->weights()->CanHold(key.spelling);
      });
      locked = read(share + " NOWAIT");
    }
    if (locked.ok()) return result;
    if (!IsBusy(connection->last_error())) return locked.error();

    // Each step takes from `keys` those that it finds, so one busy row unsettles only itself.
    if (keys.size() > 1) KS_TRY(read(share + " SKIP LOCKED"));
    const std::vector<Key> busy_or_absent = keys;
    KS_TRY(read(""));
    const bool absent_are_settled =
        keys.size() < busy_or_absent.size() && read(share + " NOWAIT").ok();
    unsettle(busy_or_absent);
    if (absent_are_settled) {
      for (const Key& key : keys) std::erase(result.unsettled, key.id);
    }
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_ASSIGN(auto count,
              connection->SelectOne(
                  Cat("SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = ",
                      TextLiteral(table_.name.schema),
                      " AND TABLE_NAME = ", TextLiteral(table_.name.table))));
    const uint64_t estimate = ParseNumber<uint64_t>(count[0]).value_or(0);
    // Counting takes as long as a pass of the scan. Ids with few gaps give a close bound for free.
    if (estimate >= kLeastRowsToEstimate && codec().type() == KeyType::kInteger) {
      KS_ASSIGN(const auto span,
                connection->SelectOne(Cat("SELECT CAST(MAX(", key_, ") AS DECIMAL(21)) - MIN(",
                                          key_, ") + 1 FROM ", table_.name.Quoted())));
      const uint64_t bound = ParseNumber<uint64_t>(span[0]).value_or(UINT64_MAX);
      if (bound <= estimate + estimate / 5) return bound;
    }
    if (estimate <= kMostRowsToCount) {
      KS_ASSIGN(count, connection->SelectOne("SELECT COUNT(*) FROM " + table_.name.Quoted()));
    }
    return ParseNumber<uint64_t>(count[0]).value_or(0);
  }

  // The first pass finds rows that were logged before the call and are not yet committed, as with
  // XA PREPARE. The second finds those that the first saw deleted by a transaction that then rolls
  // back. Neither takes a row lock.
  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    KS_TRY(
        connection->Query("SET character_set_results = binary"));  // Keys as the binlog has them.
    uint64_t rows = 0;
    for (const char* level : {"READ UNCOMMITTED", "READ COMMITTED"}) {
      KS_TRY(connection->Query(Cat("SET SESSION TRANSACTION ISOLATION LEVEL ", level)));
      KS_ASSIGN(rows, ScanOnce(*connection, visit));
    }
    return rows;
  }

  int scan_passes() const override { return 2; }

 private:
  // Adds the rows of `keys` to `result`, and leaves in `keys` those that it did not find.
  Status Select(Connection& connection, const std::string& lock, std::vector<Key>& keys,
                ReadResult& result) const {
    if (keys.empty()) return {};
    std::string sql = Cat(select_, from_, " WHERE ", key_, " IN (");
    for (const Key& key : keys) sql += LiteralOf(key) + (&key == &keys.back() ? ")" : ",");
    std::vector<StoredRow> rows;
    ++result.statements;
    KS_TRY(connection.Query(sql + lock, [&](Row row) {
      rows.push_back(ToStoredRow(row));
      return true;
    }));
    std::unordered_set<std::string_view> found;
    for (const StoredRow& row : rows) found.insert(row.key.id);
    std::erase_if(keys, [&found](const Key& key) { return found.contains(key.id); });
    std::ranges::move(rows, std::back_inserter(result.rows));
    return {};
  }

  // By type: the servers would match the text '42abc' to the integer 42.
  std::string LiteralOf(const Key& key) const {
    switch (codec().type()) {
      case KeyType::kInteger:
        return KeyCodec::ToDecimal(key);
      case KeyType::kText:
        return TextLiteral(key.spelling);
      case KeyType::kUuid:
        return Quote(ToHex(key.id), '\'');
      default:
        return BytesLiteral(key.id);
    }
  }

  // Sets `key` from a result's value. Text must be UTF-8.
  void ParseKey(std::string_view value, Key& key) const {
    if (codec().type() == KeyType::kText || codec().type() == KeyType::kBinary) {
      key = codec().FromStored(value);
    } else if (!codec().Parse(value, key).ok()) {
      key = {.exact = false};  // The column's type has changed since it was described.
    }
  }

  StoredRow ToStoredRow(Row row) const {
    RowWriter writer;
    for (size_t i = 0; i < table_.served.size(); ++i) {
      const auto& [name, expression, kind] = table_.served[i];
      if (const auto& value = row[i + 1]) {
        writer.Add(name, kind, kind == ValueKind::kNumber ? WithoutPadding(*value) : *value);
      } else {
        writer.AddNull(name);
      }
    }
    StoredRow stored{{}, std::move(writer).Finish()};
    ParseKey(row[0].value_or(""), stored.key);
    return stored;
  }

  Result<uint64_t> ScanOnce(Connection& connection, const KeyVisitor& visit) const {
    std::vector<Key> keys(kKeysPerVisit);
    size_t held = 0;
    uint64_t rows = 0;
    bool wanted = true;
    std::string condition = " IS NOT NULL";
    const auto take = [&](Row row) {
      const std::string_view value = row[0].value_or("");
      Key& key = keys[held++];
      if (table_.key.to_utf8) {
        key = table_.key.FromBytes(value).value_or(Key{.exact = false});
      } else {
        ParseKey(value, key);
      }
      if (++rows % kScanPage == 0) {
        condition =
            " > " + (table_.charset.empty() ? LiteralOf(key) : TextLiteral(value, table_.charset));
      }
      if (held == keys.size()) wanted = visit({keys.data(), std::exchange(held, 0)});
      return wanted;
    };
    for (uint64_t pages = 0; wanted && rows == pages * kScanPage; ++pages) {
      KS_TRY(connection.Query(Cat("SELECT ", key_, from_, " WHERE ", key_, condition, " ORDER BY ",
                                  key_, " LIMIT ", kScanPage),
                              take));
    }
    if (!wanted || !visit({keys.data(), held})) return Error{"the scan was ended early"};
    return rows;
  }

  Client& client_;
  const Table table_;
  const std::string origin_;
  const std::string key_;
  const std::string from_;
  std::string select_;
  std::string schema_;
};

}  // namespace

Result<std::unique_ptr<Connection>> Client::ConnectPatiently() {
  return connector.Connect(30 * connector.endpoint().timeout);
}

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const TableName name, NameOf(spec.table));
  KS_ASSIGN(const auto connection, connector.Connect(5 * connector.endpoint().timeout));
  KS_ASSIGN(Table table, DescribeTable(*connection, name, spec, collations));
  table.server = connection->server().identity;
  return table;
}

std::shared_ptr<Source> NewSource(Client& client, Table table) {
  return std::make_shared<MysqlSource>(client, std::move(table));
}

}  // namespace keysieve::mysql

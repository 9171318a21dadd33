#include <mysqld_error.h>

#include <algorithm>
#include <unordered_set>

#include "db/mysql/client.h"
#include "db/sql_source.h"

namespace keysieve::mysql {
namespace {

constexpr size_t kScanPage = 200'000;
constexpr size_t kKeysPerVisit = 2048;
constexpr uint64_t kLeastRowsToEstimate = 100'000;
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

// By type: the servers would match the text '42abc' to the integer 42.
constexpr Dialect<std::string> kLiterals{
    .integer = KeyCodec::ToDecimal,
    .text = [](std::string_view text) { return TextLiteral(text); },
    .uuid = [](std::string_view bytes) { return Quote(ToHex(bytes), '\''); },
    .bytes = BytesLiteral};

class MysqlSource final : public SqlSource<Table> {
 public:
  MysqlSource(Client& client, const Table& table)
      : SqlSource(table, "SELECT ", table.from, " " + table.key_type), client_(client) {}

  // A change is logged before it is visible, so a plain read can race with it:
  //   1. The writer logs the change, and the feed evicts its key from the caches.
  //   2. The read sees the old state, which nothing would evict again.
  //   3. The writer's commit becomes visible, and it releases the row's lock.
  // So only what is read under that lock is settled.
  Result<ReadResult> Read(std::span<const Key> all) override {
    KS_ASSIGN(const auto connection, client_.Take());
    const std::string share = connection->server().mariadb ? " LOCK IN SHARE MODE" : " FOR SHARE";
    ReadResult result{.statements = 0};
    if (client_.demoted)
      result.may_lack_rows = Error{"the database is read-only, and may lack new rows"};
    std::vector<Key> keys(all.begin(), all.end());
    const auto read = [&](const std::string& lock) {
      return Select(*connection, lock, keys, result);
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
    for (const Key& key : busy_or_absent) result.unsettled.push_back(key.id);
    if (absent_are_settled) {
      for (const Key& key : keys) std::erase(result.unsettled, key.id);
    }
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    const std::string statistics = "SELECT TABLE_ROWS FROM information_schema.TABLES";
    KS_ASSIGN(auto count, connection->SelectOne(statistics + Where(table_.name)));
    const uint64_t estimate = ParseNumber<uint64_t>(count[0]).value_or(0);
    // Counting takes as long as a pass of the scan. Ids with few gaps give a close bound for free.
    if (estimate >= kLeastRowsToEstimate && codec().is_integer()) {
      const std::string& key = table_.key_expression;
      KS_ASSIGN(const auto span,
                connection->SelectOne(Cat("SELECT CAST(MAX(", key, ") AS DECIMAL(21)) - MIN(", key,
                                          ") + 1 FROM ", table_.name.Quoted())));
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
    // Keys as the binlog has them.
    KS_TRY(connection->Query("SET character_set_results = binary"));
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
    std::string sql = Cat(select_, " WHERE ", table_.key_expression, " IN (");
    for (const Key& key : keys)
      sql += kLiterals.ValueOf(codec(), key) + (&key == &keys.back() ? ")" : ",");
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

  StoredRow ToStoredRow(Row row) const {
    const auto read = [row](size_t i, Field& field) {
      field.value = row[i + 1];
      if (field.value && field.kind == ValueKind::kNumber)
        field.value = WithoutPadding(*field.value);
    };
    StoredRow stored{{}, RowToJson(table_.served, read)};
    ParsePrinted(codec(), row[0].value_or(""), BytesAs::kRaw, stored.key);
    return stored;
  }

  Result<uint64_t> ScanOnce(Connection& connection, const KeyVisitor& visit) const {
    KeyPager pager(table_, visit, kScanPage, kKeysPerVisit);
    std::string last;
    const auto take = [&](Row row) {
      const std::string_view value = row[0].value_or("");
      Key& key = pager.Add();
      if (table_.key_column.to_utf8) {
        key = table_.key_column.FromBytes(value).value_or(Key{.exact = false});
      } else {
        ParsePrinted(codec(), value, BytesAs::kRaw, key);
      }
      if (pager.page_full()) {
        last = table_.charset.empty() ? kLiterals.ValueOf(codec(), key)
                                      : TextLiteral(value, table_.charset);
      }
      return pager.wanted();
    };
    while (pager.NextPage()) KS_TRY(connection.Query(pager.Statement(last), take));
    return pager.Finish();
  }

  Client& client_;
};

}  // namespace

Result<TableName> Client::NameOf(const std::string& table) const {
  const size_t dot = table.find('.');
  if (dot != std::string::npos) return TableName{table.substr(0, dot), table.substr(dot + 1)};
  if (!endpoint().name.empty()) return TableName{endpoint().name, table};
  return Error{
      "the URL names no database; end it in /DATABASE, or write the table as DATABASE.TABLE"};
}

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const TableName name, NameOf(spec.table));
  KS_ASSIGN(const auto connection, Connect(5 * endpoint().timeout));
  return DescribeTable(*connection, name, spec, collations);
}

std::shared_ptr<Source> Client::NewSource(const Table& table) {
  return std::make_shared<MysqlSource>(*this, table);
}

}  // namespace keysieve::mysql

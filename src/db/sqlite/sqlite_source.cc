#include <array>
#include <atomic>
#include <bit>

#include "db/sql_source.h"
#include "db/sqlite/client.h"

namespace keysieve::sqlite {
namespace {

constexpr size_t kScanPage = 10'000;  // Small, because a reader blocks writers outside WAL mode.

constexpr Dialect<Value> kParameters{
    .integer =
        [](const Key& key) {
          const auto integer = KeyCodec::ToSigned(key);
          return integer ? Value(*integer) : Value();
        },
    .text = [](std::string_view text) { return Value(text); },
    .uuid = nullptr,  // SQLite has no such type.
    .bytes = [](std::string_view bytes) { return Value(Blob{bytes}); }};

// Any column can hold a value of any type.
void ReadField(const Value& value, Field& field) {
  const ValueKind number = field.kind == ValueKind::kText ? ValueKind::kText : ValueKind::kNumber;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    field.kind = number;
    field.value = field.buffer = std::to_string(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> digits{};
    field.kind = number;
    field.value =
        field.buffer.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), *real).ptr);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    field = {field.kind == ValueKind::kJson ? field.kind : ValueKind::kText, *text};
  } else if (const auto* blob = std::get_if<Blob>(&value)) {
    field = {ValueKind::kBinary, blob->bytes};
  }
}

class SqliteSource final : public SqlSource<Table> {
 public:
  SqliteSource(Client& client, const Table& table, Client::LogEnd log_end)
      : SqlSource(table, "SELECT ", table.from, Cat(" ", static_cast<int>(table.codec.type()))),
        client_(client),
        log_end_(log_end) {}

  Result<ReadResult> Read(std::span<const Key> keys) override {
    // Padded with NULLs, so that few statements need preparing.
    std::vector<Value> parameters(std::bit_ceil(keys.size()));
    for (size_t i = 0; i < keys.size(); ++i) parameters[i] = kParameters.ValueOf(codec(), keys[i]);
    std::string sql = Cat(select_, " WHERE ", table_.key_expression, " IN (?");
    for (size_t i = 1; i < parameters.size(); ++i) sql += ",?";
    sql += ')';
    return Select(sql, parameters);
  }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    std::vector<Value> parameters;
    if (after) parameters.push_back(kParameters.ValueOf(codec(), *after));
    parameters.emplace_back(static_cast<int64_t>(limit));
    return Select(Cat(select_, " WHERE ", table_.RowsAfter(after ? "?" : ""), " LIMIT ?"),
                  parameters);
  }

  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override {
    KS_ASSIGN(const auto connection, client_.Take());
    // count(*) takes the smallest index, even one whose collation only the application has.
    KS_ASSIGN(const int64_t count, connection->Integer(Cat("SELECT count(", table_.key_expression,
                                                           ") FROM ", table_.from)));
    return static_cast<uint64_t>(count);
  }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    KS_ASSIGN(const auto connection, client_.Take());
    KeyPager pager(table_, visit, kScanPage);
    for (std::optional<Key> last; pager.NextPage();) {
      const std::optional<Key> bound = last;  // The parameter points into it.
      std::vector<Value> after;
      if (bound) after.push_back(kParameters.ValueOf(codec(), *bound));
      KS_TRY(connection->Query(pager.Statement("?"), after, [&](const Row& row) {
        const Key& key = pager.Add() = KeyOf(row);
        if (pager.page_full()) last = key;
      }));
    }
    return pager.Finish();
  }

 private:
  Result<ReadResult> Select(const std::string& sql, std::span<const Value> parameters) {
    ReadResult result;
    KS_ASSIGN(const auto connection, client_.Take());
    size_t bytes = 0;
    KS_TRY(connection->QueryWhile(sql, parameters, [&](const Row& row) {
      result.cut_short = bytes >= kMaxReadBytes;
      if (result.cut_short) return false;
      // While a statement runs, others on its connection see the same state.
      if (log_end_ != nullptr && result.rows.empty()) result.position = log_end_(*connection);
      const auto read = [&](size_t i, Field& field) {
        ReadField(row.value(static_cast<int>(i + 1)), field);
      };
      result.rows.push_back({KeyOf(row), RowToJson(table_.served, read)});
      if (const auto& json = result.rows.back().json; json.ok()) bytes += json->size();
      return true;
    }));
    KS_TRY(CheckKey(*connection));
    return result;
  }

  // Fails if the read before it may have compared keys in another way than the codec does.
  Status CheckKey(Connection& connection) {
    KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
    if (version == checked_version_) return {};
    KS_ASSIGN(const Table now, DescribeTable(connection, {table_.name, table_.key, {table_.key}}));
    if (now.codec.type() != codec().type() || now.collation != table_.collation)
      return KeyHasChanged(table_.name, table_.key);
    checked_version_ = version;
    return {};
  }

  // A value of another type matches if the column's type has changed since it was described.
  Key KeyOf(const Row& row) const {
    return table_.KeyOf(row.value(0)).value_or(Key{.exact = false});
  }

  Client& client_;
  const Client::LogEnd log_end_;
  std::atomic<int64_t> checked_version_ = -1;
};

}  // namespace

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const auto connection, Take());
  return DescribeTable(*connection, spec);
}

std::shared_ptr<Source> Client::NewSource(const Table& table, LogEnd log_end) {
  return std::make_shared<SqliteSource>(*this, table, log_end);
}

}  // namespace keysieve::sqlite

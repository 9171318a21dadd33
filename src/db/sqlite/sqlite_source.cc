#include "db/sqlite/sqlite_source.h"

#include <array>
#include <bit>

#include "base/text.h"

namespace keysieve::sqlite {
namespace {

constexpr size_t kScanPage = 10'000;  // Small, because a reader blocks writers outside WAL mode.

void AddValue(RowWriter& writer, const Table::Column& column, const Value& value) {
  const ValueKind number = column.kind == ValueKind::kText ? ValueKind::kText : ValueKind::kNumber;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    writer.Add(column.name, number, std::to_string(*integer));
  } else if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> digits{};
    writer.Add(column.name, number,
               {digits.data(), std::to_chars(digits.begin(), digits.end(), *real).ptr});
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    writer.Add(column.name, column.kind == ValueKind::kJson ? column.kind : ValueKind::kText,
               *text);
  } else if (const auto* blob = std::get_if<Blob>(&value)) {
    writer.Add(column.name, ValueKind::kBinary, blob->bytes);
  } else {
    writer.AddNull(column.name);
  }
}

class SqliteSource final : public Source {
 public:
  SqliteSource(Pool<Connection>& pool, Table table, LogEnd log_end)
      : pool_(pool),
        log_end_(std::move(log_end)),
        table_(std::move(table)),
        origin_(Cat(Quote(table_.name, '"'), " in ", table_.file)),
        key_(Cat(Quote(table_.key, '"'), " COLLATE ", table_.collation)),
        from_(Cat(" FROM ", Quote(table_.name, '"'))),
        select_(Cat("SELECT ", key_)) {
    for (const Table::Column& column : table_.served) select_ += Cat(", ", Quote(column.name, '"'));
    schema_ = Cat(select_, from_, " ", static_cast<int>(table_.codec.type()));
    for (const Table::Column& column : table_.served) schema_ += Cat(static_cast<int>(column.kind));
  }

  const KeyCodec& codec() const override { return table_.codec; }
  const std::string& schema() const override { return schema_; }
  const std::string& origin() const override { return origin_; }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    // Padded with NULLs, so that few statements need preparing.
    std::vector<Value> parameters(std::bit_ceil(keys.size()));
    for (size_t i = 0; i < keys.size(); ++i) parameters[i] = ValueOf(keys[i]);
    std::string sql = Cat(select_, from_, " WHERE ", key_, " IN (?");
    for (size_t i = 1; i < parameters.size(); ++i) sql += ",?";
    sql += ')';

    ReadResult result;
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_TRY(connection->Query(sql, parameters, [&](const Row& row) {
      // While a statement runs, others on its connection see the same state.
      if (log_end_ && result.rows.empty()) result.position = log_end_(*connection);
      RowWriter writer;
      int position = 0;
      for (const auto& column : table_.served) AddValue(writer, column, row.value(++position));
      // A value of another type matches if the column's type has changed since it was described.
      Key key = table_.KeyOf(row.value(0)).value_or(Key{.exact = false});
      result.rows.push_back({std::move(key), std::move(writer).Finish()});
    }));
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_ASSIGN(const int64_t count, connection->Integer("SELECT count(*)" + from_));
    return static_cast<uint64_t>(count);
  }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    uint64_t rows = 0;
    std::vector<Key> page;
    const auto collect = [&](const Row& row) {
      if (auto key = table_.KeyOf(row.value(0))) page.push_back(std::move(*key));
    };
    for (std::optional<Key> last;; last = page.back()) {
      std::vector<Value> after;
      if (last) after.push_back(ValueOf(*last));
      const std::string sql = Cat("SELECT ", key_, from_, " WHERE ", last ? key_ + " > ? AND " : "",
                                  OfKeyType(), " ORDER BY ", key_, " LIMIT ", kScanPage);
      page.clear();
      KS_TRY(connection->Query(sql, after, collect));
      rows += page.size();
      if (page.empty() || !visit(page)) return rows;
    }
  }

 private:
  Value ValueOf(const Key& key) const {
    if (table_.codec.type() == KeyType::kText) return std::string_view(key.spelling);
    if (table_.codec.type() == KeyType::kBinary) return Blob{key.id};
    const auto integer = KeyCodec::ToSigned(key);
    return integer ? Value(*integer) : Value();
  }

  // The SQL for Table::KeyOf(): it keeps a page from being filled with values that are no keys.
  std::string OfKeyType() const {
    if (table_.codec.type() == KeyType::kInteger) {
      return Cat("(typeof(", key_, ") = 'integer' OR ", key_, " = -9223372036854775808)");
    }
    return Cat("typeof(", key_,
               ") = ", table_.codec.type() == KeyType::kText ? "'text'" : "'blob'");
  }

  Pool<Connection>& pool_;
  const LogEnd log_end_;
  const Table table_;
  const std::string origin_;
  const std::string key_;
  const std::string from_;
  std::string select_;
  std::string schema_;
};

}  // namespace

std::shared_ptr<Source> NewSource(Pool<Connection>& pool, Table table, LogEnd log_end) {
  return std::make_shared<SqliteSource>(pool, std::move(table), std::move(log_end));
}

}  // namespace keysieve::sqlite

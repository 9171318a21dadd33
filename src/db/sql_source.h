#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_writer.h"
#include "base/counter.h"
#include "base/text.h"
#include "db/table.h"
#include "key/composite.h"

// What each database's Source is built from: its description, how keys go into its SQL and come
// back, and its rows' JSON.
namespace keysieve {

// A scan counts the rows first, unless the database estimates more than this.
inline constexpr uint64_t kMostRowsToCount = 20'000'000;

// What a database takes for each type of key. `Value` is a literal or a parameter.
template <typename Value>
struct Dialect {
  Value ValueOf(const KeyCodec& codec, const Key& key) const {
    if (codec.is_integer()) return integer(key);
    if (codec.type() == KeyType::kText) return text(key.spelling);
    return codec.type() == KeyType::kUuid ? uuid(key.id) : bytes(key.id);
  }

  Value (*integer)(const Key& key);
  Value (*text)(std::string_view utf8);
  Value (*uuid)(std::string_view bytes);
  Value (*bytes)(std::string_view bytes);
};

// Sets `key` from a value as a server prints it: text in UTF-8, and bytes raw or as \x and hex. If
// the column's type has changed since it was described, the result is false and the key not exact.
enum class BytesAs { kRaw, kHex };
bool ParsePrinted(const KeyCodec& codec, std::string_view value, BytesAs bytes_as, Key& key);

// Sets `key` from its `parts`. `read(i, part)` sets one, and returns false if it cannot.
template <typename Read>
bool ReadKey(size_t parts, Key& key, const Read& read) {
  if (parts == 1) return read(0, key);
  std::vector<Key> each(parts);
  bool all = true;
  for (size_t i = 0; i < parts; ++i) all &= read(i, each[i]);
  key = JoinKeys(each);
  return all;
}

// The key whose parts are the first of `values`, as ParsePrinted() reads them.
template <typename Values>
Key PrintedKey(const KeyCodec& codec, const Values& values, BytesAs bytes_as) {
  Key key;
  ReadKey(codec.parts().size(), key, [&](size_t i, Key& part) {
    return ParsePrinted(codec.parts()[i], values[i].value_or(""), bytes_as, part);
  });
  return key;
}

// What schema() has beyond that of a unique key of one column without a condition.
std::string SchemaOfRows(const SqlTable& table);

std::string KeyKindOf(const SqlTable& table);

// For StoredRow::rank. `value(i)` gives that column of the table's `primary`, as text.
template <typename Value>
std::string RankOf(const SqlTable& table, const Value& value) {
  ByteWriter rank;
  for (size_t i = 0; table.spec.is_shard && i < table.primary.size(); ++i) {
    const std::string text(value(i));
    const auto small = ParseNumber<int64_t>(text);
    const auto large = ParseNumber<uint64_t>(text);
    if (!small && !large) return {};
    rank.Big(small && *small < 0 ? 0 : 1, 1).Big(small ? *small : *large, 8);
  }
  return rank.bytes();
}

// `Table` extends SqlTable.
template <typename Table>
class SqlSource : public Source {
 public:
  const KeyCodec& codec() const final { return table_.codec; }
  const std::string& schema() const final { return schema_; }
  const std::string& origin() const final { return table_.origin; }
  std::string bypass_reason() const final { return table_.bypass_reason; }
  std::string row_error() const final { return table_.row_error; }
  std::string key_kind() const final { return KeyKindOf(table_); }
  bool has_unique_keys() const final { return table_.unique; }
  bool has_ranges() const final { return table_.has_plain_key(); }
  std::vector<NamedTable> TablesNamed(std::string_view name) const final {
    if (!name.empty() && !EqualsIgnoringCase(name, table_.bare_name)) return {};
    std::vector<NamedTable> tables(1, {.name = table_.bare_name, .condition = table_.where});
    for (const KeyPart& part : table_.key) tables[0].key.push_back({part.name});
    Describe(tables[0]);
    return tables;
  }
  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) final {
    const auto count = [&](std::span<const Key> keys) {
      scanned_keys_.Add(keys.size());
      return visit(keys);
    };
    return VisitKeys(count, stop);
  }

 protected:
  virtual Result<uint64_t> VisitKeys(const KeyVisitor& visit, const std::stop_token& stop) = 0;
  // Fills in what differs between databases.
  virtual void Describe(NamedTable& table) const = 0;

  // A read's statement selects the key and the served columns from `from`. That and
  // `key_details` make up schema(), which snapshots and Redis entries store: keep their spelling.
  SqlSource(const Table& table, const std::string& from, const std::string& key_details,
            Counter& scanned_keys)
      : table_(table), scanned_keys_(scanned_keys), schema_("SELECT " + table.KeyList()) {
    for (const Column& column : table.served) schema_ += ", " + column.expression;
    select_size_ = (schema_ += " FROM " + from).size();
    schema_ += key_details;
    for (const Column& column : table.served) schema_ += Cat(static_cast<int>(column.kind));
    schema_ += SchemaOfRows(table);
    schema_.shrink_to_fit();  // A guard may have thousands.
  }

  std::string_view select() const { return std::string_view(schema_).substr(0, select_size_); }

  const Table table_;

 private:
  Counter& scanned_keys_;
  std::string schema_;
  size_t select_size_ = 0;
};

// One value of a row.
struct Field {
  ValueKind kind;                         // Its column's, to begin with.
  std::optional<std::string_view> value;  // The database's text for it, or its bytes; or NULL.
  std::string buffer;                     // For `value` to point into.
};

inline constexpr size_t kMaxServedRowBytes = 16 << 20;
Error RowTooLarge();

// A row as a JSON object. `read` fills in each column's field. Fails if the row is too large.
Result<std::string> RowToJson(const SqlTable& table,
                              const std::function<void(size_t column, Field&)>& read);

}  // namespace keysieve

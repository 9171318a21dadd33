#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "db/table.h"

// What each database's Source is built from: its description, how keys go into its SQL and come
// back, its scan and its rows' JSON.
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

// `Table` extends SqlTable.
template <typename Table>
class SqlSource : public Source {
 public:
  const KeyCodec& codec() const final { return table_.codec; }
  const std::string& schema() const final { return schema_; }
  const std::string& origin() const final { return table_.origin; }
  std::string bypass_reason() const final { return table_.bypass_reason; }

 protected:
  // A read's statement starts with `select`, the key, the served columns and `from`. Those and
  // `key_details` make up schema(), which snapshots and Redis entries store: keep their spelling.
  SqlSource(const Table& table, const std::string& select, const std::string& from,
            const std::string& key_details)
      : table_(table), select_(select + table.key_expression) {
    for (const Column& column : table.served) select_ += ", " + column.expression;
    select_ += " FROM " + from;
    schema_ = select_ + key_details;
    for (const Column& column : table.served) schema_ += Cat(static_cast<int>(column.kind));
  }

  const Table table_;
  std::string select_;

 private:
  std::string schema_;
};

// One pass over a table's keys in their order, with a statement for each page. While NextPage(),
// the caller runs Statement() and fills in Add() for each row. Then it returns Finish().
class KeyPager {
 public:
  // Keys are visited after each page, and within one whenever `keys_per_visit` are waiting.
  KeyPager(const SqlTable& table, const Source::KeyVisitor& visit, size_t page_rows,
           size_t keys_per_visit = SIZE_MAX)
      : table_(table), visit_(visit), page_rows_(page_rows), keys_per_visit_(keys_per_visit) {}

  bool NextPage();
  // Starts this page anew, and gives it and later ones another length.
  void Resize(size_t page_rows) {
    page_rows_ = page_rows;
    in_page_ = 0;
  }
  // `last` is the SQL for the key that filled the page before. The first page ignores it.
  std::string Statement(std::string_view last) const;
  Key& Add() {
    if (held_ == keys_per_visit_) Visit();
    if (held_ == keys_.size()) keys_.emplace_back();
    ++rows_;
    ++in_page_;
    return keys_[held_++];
  }
  Result<uint64_t> Finish() const;

  bool page_full() const { return in_page_ == page_rows_; }
  bool wanted() const { return wanted_; }

 private:
  void Visit();

  const SqlTable& table_;
  const Source::KeyVisitor& visit_;
  size_t page_rows_;
  const size_t keys_per_visit_;
  std::vector<Key> keys_;  // Reused, so that their strings are too.
  size_t held_ = 0;
  size_t in_page_ = 0;
  uint64_t rows_ = 0;
  uint64_t pages_ = 0;
  bool wanted_ = true;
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
Result<std::string> RowToJson(std::span<const Column> columns,
                              const std::function<void(size_t column, Field&)>& read);

}  // namespace keysieve

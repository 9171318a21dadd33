#include "db/mysql/row_reader.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/hash.h"
#include "base/random.h"
#include "db/sql_source.h"

namespace keysieve::mysql {
namespace {

// What rows of unbounded size are taken to have, until some have been read.
constexpr size_t kFirstGuessOfBytes = 128 << 10;
// Rather than skip more than this of a result, the connection is closed.
constexpr size_t kMostBytesToSkip = 4 * kMaxReadBytes;

// ZEROFILL pads a number, which JSON does not allow.
std::string_view WithoutPadding(std::string_view number) {
  while (number.size() > 1 && number[0] == '0' && std::isdigit(number[1]) != 0)
    number.remove_prefix(1);
  return number;
}

// SQL for the bytes of the columns that have no useful bound. Empty if there are none.
std::string SizeSql(const Table& table) {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < table.served.size(); ++i) {
    if (table.storage[i].size != Storage::Size::kUnbounded) continue;
    const std::string& column = table.served[i].expression;
    const std::string length = Cat("IFNULL(LENGTH(", column, "), 0)");
    // To measure a document as text, MySQL has to print it.
    sizes.push_back(table.storage[i].binary_json
                        ? Cat("IF(JSON_STORAGE_SIZE(", column, ") > 65536, ", length, ", 0)")
                        : length);
  }
  return Join(sizes, " + ");
}

// As the server's SHA2() gives it.
std::string Digest(std::string_view value) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(value.data()), value.size(), digest.data());
  return ToHex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace

RowReader::RowReader(const Table& table) : table_(table), seed_(RandomSeed()) {
  const std::string& key = table.key_expression;
  const std::string size = SizeSql(table);
  uncommitted_ = committed_ = "SELECT " + key;
  for (size_t i = 0; i < table.served.size(); ++i) {
    const Storage& storage = table.storage[i];
    std::string value = table.served[i].expression;
    // A row that is too large to serve stays on the server.
    if (storage.size == Storage::Size::kUnbounded)
      value = Cat("IF(", size, " > ", kMaxServedRowBytes, ", NULL, ", value, ")");
    committed_ += ", " + value;
    if (storage.size != Storage::Size::kShort && storage.transcoded) {
      // A conversion gives NULL if its result is over max_allowed_packet.
      value = Cat("IF(", value, " IS NULL, NULL, IFNULL(SHA2(CONVERT(", value,
                  " USING utf8mb4), 256), ''))");
    } else if (storage.size != Storage::Size::kShort) {
      value = Cat("SHA2(", value, ", 256)");
    }
    uncommitted_ += ", " + value;
  }
  has_size_ = !size.empty();
  if (has_size_) {
    uncommitted_ += ", " + size;
    committed_ += ", " + size;
    row_bytes_ = kFirstGuessOfBytes;
  }
  where_ = where_or_join_ = Cat(" FROM ", table.from, " WHERE ");
  if (table.key_collation.empty()) return;
  // A result's metadata lacks the collation. The join gives a row to carry it even if none matches.
  committed_ += Cat(", COLLATION(", key, ")");
  where_or_join_ =
      Cat(" FROM (SELECT 1 AS `keysieve row`) AS `keysieve row` LEFT JOIN ", table.from, " ON ");
}

// What the two statements of one read have returned.
struct RowReader::Reads {
  std::unordered_map<std::string, uint64_t> uncommitted;  // Fingerprints by id.
  std::vector<uint64_t> committed;                        // Those of `result.rows`.
  ReadResult result;
  size_t kept_bytes = 0;
  // Of the second statement, with the rows that were not kept.
  size_t rows = 0;
  size_t bytes = 0;
  WireType key_type = WireType::kOther;
  bool same_collation = true;
};

Result<RowReader::Outcome> RowReader::Read(Connection& connection, const std::string& condition,
                                           size_t most_rows) {
  return ReadTwice(connection, where_or_join_, condition, most_rows, /*is_range=*/false);
}

// Without the join, which would have the server sort the rest of the table.
Result<RowReader::Outcome> RowReader::ReadRange(Connection& connection,
                                                const std::string& rows_after, size_t most_rows) {
  return ReadTwice(connection, where_, rows_after, most_rows, /*is_range=*/true);
}

Result<RowReader::Outcome> RowReader::ReadTwice(Connection& connection, const std::string& from,
                                                const std::string& condition, size_t most_rows,
                                                bool is_range) {
  if (SystemClock().Now() < key_changed_until_.load()) return KeyChanged();
  const size_t expected_bytes = std::clamp<size_t>(row_bytes_, 1, kMaxReadBytes);
  const size_t limit = kMaxReadBytes / expected_bytes + 1;
  const bool limited = limit < most_rows;
  const std::string tail =
      limited || is_range ? Cat(condition, " LIMIT ", std::min(limit, most_rows)) : condition;

  Reads reads;
  const auto note = [&](Row row) {
    reads.uncommitted.emplace(KeyOf(row).id, Fingerprint(row, /*has_digests=*/true));
    return true;
  };
  const auto keep = [&](Row row) { return Keep(row, reads); };
  const std::array<Connection::Step, 2> steps{
      {{Cat(uncommitted_, where_, tail), note},
       {Cat(committed_, from, tail), keep, &reads.key_type}}};
  if (const Status ran = connection.Run(Isolation::kUncommitted, steps); !ran.ok()) {
    // There may have been too many bytes for the time.
    if (has_size_ && connection.ran_out_of_time())
      row_bytes_ = std::max(kFirstGuessOfBytes, 4 * expected_bytes);
    return ran.error();
  }
  if (reads.key_type != table_.key_wire_type || !reads.same_collation) {
    key_changed_until_ = SystemClock().Now() + std::chrono::seconds(1);
    return KeyChanged();
  }
  if (reads.rows > 0) row_bytes_ = std::max(reads.bytes / reads.rows, expected_bytes / 4);

  Outcome outcome{std::move(reads.result), !limited || reads.uncommitted.size() < limit};
  ReadResult& read = outcome.read;
  read.cut_short |= limited && reads.rows == limit;
  for (size_t i = 0; i < read.rows.size(); ++i) {
    const std::string& id = read.rows[i].key.id;
    const auto first = reads.uncommitted.extract(id);
    if (!first || first.mapped() != reads.committed[i]) read.unsettled.push_back(id);
  }
  for (const auto& [id, fingerprint] : reads.uncommitted) read.unsettled.push_back(id);
  return outcome;
}

// Takes a row of the second statement. Returns false to read no more.
bool RowReader::Keep(Row row, Reads& reads) const {
  if (!table_.key_collation.empty())
    reads.same_collation = FullCollationName(row.back().value_or("")) == table_.key_collation;
  if (!row[0]) return true;  // It only carries the collation.
  ++reads.rows;
  for (const auto& value : row) reads.bytes += value.value_or("").size();
  if (reads.kept_bytes >= kMaxReadBytes) {
    reads.result.cut_short = true;
    return reads.bytes < reads.kept_bytes + kMostBytesToSkip;
  }
  const StoredRow& stored = reads.result.rows.emplace_back(ToStoredRow(row));
  if (stored.json.ok()) reads.kept_bytes += stored.json->size();
  reads.committed.push_back(Fingerprint(row, /*has_digests=*/false));
  return true;
}

Error RowReader::KeyChanged() const { return KeyHasChanged(table_.name.ToString(), table_.key); }

// Equal for rows that are served alike. The first read has digests in place of long values.
uint64_t RowReader::Fingerprint(Row row, bool has_digests) const {
  uint64_t hash = seed_;
  const size_t columns = table_.served.size();
  for (size_t i = 0; i <= columns + (has_size_ ? 1 : 0); ++i) {
    const bool is_long =
        i > 0 && i <= columns && table_.storage[i - 1].size != Storage::Size::kShort;
    if (const auto& value = row[i]; !value) {
      hash = Hash("", ~hash);
    } else {
      hash = is_long && !has_digests ? Hash(Digest(*value), hash) : Hash(*value, hash);
    }
  }
  return hash;
}

Key RowReader::KeyOf(Row row) const {
  Key key;
  ParsePrinted(table_.codec, row[0].value_or(""), BytesAs::kRaw, key);
  return key;
}

StoredRow RowReader::ToStoredRow(Row row) const {
  if (has_size_ &&
      ParseNumber<size_t>(row[table_.served.size() + 1].value_or("")).value_or(SIZE_MAX) >
          kMaxServedRowBytes)
    return {KeyOf(row), RowTooLarge()};
  const auto read = [row](size_t i, Field& field) {
    field.value = row[i + 1];
    if (field.value && field.kind == ValueKind::kNumber) field.value = WithoutPadding(*field.value);
  };
  return {KeyOf(row), RowToJson(table_.served, read)};
}

}  // namespace keysieve::mysql

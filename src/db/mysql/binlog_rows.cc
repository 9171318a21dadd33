#include "db/mysql/binlog_rows.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

enum class ColumnType : uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kNull = 6,
  kTimestamp = 7,
  kLongLong = 8,
  kInt24 = 9,
  kDate = 10,
  kTime = 11,
  kDateTime = 12,
  kYear = 13,
  kNewDate = 14,
  kVarchar = 15,
  kBit = 16,
  kTimestamp2 = 17,
  kDateTime2 = 18,
  kTime2 = 19,
  kTypedArray = 20,  // The hidden column of a multi-valued index.
  kCompressedBlob = 140,
  kCompressedVarchar = 141,
  kVector = 242,
  kJson = 245,
  kNewDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kString = 254,
  kGeometry = 255,
};

// How a column's values are stored: a fixed size, or a length of `prefix` bytes and then the value.
struct Layout {
  uint64_t size = 0;
  uint64_t prefix = 0;
  Cell::State as_key = Cell::State::kOther;  // Which means that it cannot be a key.
};

Layout Integer(uint64_t size) { return {.size = size, .as_key = Cell::State::kInteger}; }
Layout String(uint64_t max_bytes) {
  return {.prefix = max_bytes > 255 ? 2U : 1U, .as_key = Cell::State::kString};
}
Layout Temporal(uint64_t whole_bytes, uint8_t digits) { return {whole_bytes + (digits + 1) / 2}; }

// Nine digits take four bytes, on each side of the point.
Layout Decimal(ByteReader& metadata) {
  constexpr std::array<uint64_t, 9> kLeftoverBytes = {0, 1, 1, 2, 2, 3, 3, 4, 4};
  const auto bytes = [&](uint64_t digits) { return digits / 9 * 4 + kLeftoverBytes[digits % 9]; };
  const uint64_t precision = metadata.Byte();
  const uint64_t scale = metadata.Byte();
  if (scale > precision) metadata.Fail();
  return {bytes(precision - scale) + bytes(scale)};
}

// CHAR, BINARY, ENUM and SET share a type. Two bits of the real type hold a long CHAR's length.
Layout FixedString(ByteReader& metadata) {
  constexpr uint8_t kLengthBits = 0x30;
  const uint8_t first = metadata.Byte();
  const uint64_t length = metadata.Byte() | ((first & kLengthBits) ^ kLengthBits) << 4;
  const auto real = static_cast<ColumnType>(first | kLengthBits);
  if (real == ColumnType::kEnum || real == ColumnType::kSet) return {length};
  if (real != ColumnType::kString) metadata.Fail();
  return String(length);
}

Layout TypedArray(ByteReader& metadata) {
  using enum ColumnType;
  const auto element = static_cast<ColumnType>(metadata.Byte());
  if (element == kVarchar) metadata.Skip(3);
  if (element == kNewDecimal) metadata.Skip(2);
  if (element == kTime2 || element == kDateTime2 || element == kTimestamp2) metadata.Skip(1);
  return {.prefix = 4};
}

Result<Layout> LayoutOf(ColumnType type, ByteReader& metadata) {
  using enum ColumnType;
  if (type == kTiny) return Integer(1);
  if (type == kShort) return Integer(2);
  if (type == kInt24) return Integer(3);
  if (type == kLong) return Integer(4);
  if (type == kLongLong) return Integer(8);
  if (type == kNull) return Layout{0};
  if (type == kYear) return Layout{1};
  if (type == kDate || type == kNewDate || type == kTime) return Layout{3};
  if (type == kTimestamp) return Layout{4};
  if (type == kDateTime) return Layout{8};
  if (type == kFloat || type == kDouble) return Layout{metadata.Byte()};
  if (type == kTime2) return Temporal(3, metadata.Byte());
  if (type == kTimestamp2) return Temporal(4, metadata.Byte());
  if (type == kDateTime2) return Temporal(5, metadata.Byte());
  if (type == kNewDecimal) return Decimal(metadata);
  if (type == kVarchar) return String(metadata.Little(2));
  if (type == kCompressedVarchar) return Layout{.prefix = String(metadata.Little(2)).prefix};
  if (type == kString) return FixedString(metadata);
  if (type == kTypedArray) return TypedArray(metadata);
  if (type == kBit) {
    const uint64_t partial_byte = metadata.Byte() > 0 ? 1 : 0;
    return Layout{partial_byte + metadata.Byte()};
  }
  if (type == kBlob) return Layout{.prefix = metadata.Byte(), .as_key = Cell::State::kString};
  constexpr std::array kBlobs = {kCompressedBlob, kGeometry, kJson, kVector};
  if (std::ranges::count(kBlobs, type) > 0) return Layout{.prefix = metadata.Byte()};
  return Error{Cat("column type ", static_cast<int>(type), " is not understood")};
}

struct Columns {
  std::vector<Layout> layouts;
  size_t json_count = 0;
};

Result<Columns> ParseColumns(std::string_view bytes) {
  ByteReader reader(bytes);
  const std::string_view types = reader.Bytes(ReadPacked(reader));
  ByteReader metadata(reader.Bytes(ReadPacked(reader)));
  Columns columns;
  columns.layouts.reserve(types.size());
  for (const char byte : types) {
    const auto type = static_cast<ColumnType>(byte);
    KS_ASSIGN(columns.layouts.emplace_back(), LayoutOf(type, metadata));
    columns.json_count += type == ColumnType::kJson ? 1 : 0;
  }
  if (!reader.ok() || !metadata.ok() || !metadata.empty())
    return Error{"its table map is malformed"};
  return columns;
}

size_t BitmapBytes(size_t bits) { return (bits + 7) / 8; }
bool BitAt(std::string_view bitmap, size_t i) { return ((bitmap[i / 8] >> (i % 8)) & 1) != 0; }

// The positions of the columns that an image holds.
std::vector<size_t> ReadLogged(ByteReader& reader, size_t count) {
  const std::string_view bitmap = reader.Bytes(BitmapBytes(count));
  std::vector<size_t> logged;
  for (size_t i = 0; i < count && reader.ok(); ++i) {
    if (BitAt(bitmap, i)) logged.push_back(i);
  }
  return logged;
}

// Sets the `cells` of those `wanted` columns that the image holds.
void ReadImage(ByteReader& rows, const Columns& columns, const std::vector<size_t>& logged,
               std::span<const size_t> wanted, std::span<Cell> cells) {
  const std::string_view nulls = rows.Bytes(BitmapBytes(logged.size()));
  for (size_t i = 0; i < logged.size() && rows.ok(); ++i) {
    const Layout& layout = columns.layouts[logged[i]];
    const Cell read =
        BitAt(nulls, i) ? Cell{Cell::State::kNull}
                        : Cell{layout.as_key, rows.Bytes(layout.size + rows.Little(layout.prefix))};
    for (size_t place = 0; place < wanted.size(); ++place) {
      if (wanted[place] == logged[i]) cells[place] = read;
    }
  }
}

Status VisitRows(const RowsEvent& event, const Columns& columns, std::span<const size_t> positions,
                 const RowVisitor& visit) {
  using Kind = RowsEvent::Kind;
  const size_t count = columns.layouts.size();
  ByteReader rows(event.body);
  if (ReadPacked(rows) != count) return Error{"a rows event does not match its table map"};
  const std::vector<size_t> first = ReadLogged(rows, count);
  const std::vector<size_t> second =
      event.kind == Kind::kUpdate ? ReadLogged(rows, count) : std::vector<size_t>();
  std::string inflated;
  if (event.compressed) {
    KS_ASSIGN(inflated, InflateMariadb(rows.Rest()));
    rows = ByteReader(inflated);
  }
  std::vector<Cell> before(positions.size());
  std::vector<Cell> after(positions.size());
  // A minimal image can hold no column at all. Its rows then take no bytes.
  if (first.empty() && second.empty()) {
    if (!rows.ok() || !rows.empty()) return Error{"a rows event is malformed"};
    visit(before, after);
  }
  while (!rows.empty()) {
    std::ranges::fill(after, Cell());
    ReadImage(rows, columns, first, positions, event.kind == Kind::kInsert ? after : before);
    if (event.kind == Kind::kUpdate) {
      constexpr uint64_t kHasJsonDiffs = 1;
      const uint64_t options = event.partial_json ? ReadPacked(rows) : 0;
      if (options > kHasJsonDiffs) rows.Fail();
      if (options == kHasJsonDiffs) rows.Skip(BitmapBytes(columns.json_count));
      ReadImage(rows, columns, second, positions, after);
    }
    if (rows.ok()) visit(before, after);
  }
  return rows.ok() ? Status() : Error{"a rows event is malformed"};
}

}  // namespace

char LoggedTypeOf(std::string_view data_type) {
  using enum ColumnType;
  static const std::map<std::string_view, ColumnType> kTypes = {
      {"tinyint", kTiny},      {"smallint", kShort},      {"mediumint", kInt24},
      {"int", kLong},          {"bigint", kLongLong},     {"float", kFloat},
      {"double", kDouble},     {"decimal", kNewDecimal},  {"bit", kBit},
      {"year", kYear},         {"date", kDate},           {"time", kTime},
      {"datetime", kDateTime}, {"timestamp", kTimestamp}, {"varchar", kVarchar},
      {"varbinary", kVarchar}, {"char", kString},         {"binary", kString},
      {"enum", kString},       {"set", kString},          {"json", kJson}};
  if (data_type.ends_with("text") || data_type.ends_with("blob")) return static_cast<char>(kBlob);
  return kTypes.contains(data_type) ? static_cast<char>(kTypes.at(data_type)) : '\0';
}

bool HasTypes(const TableMap& map, std::string_view types) {
  using enum ColumnType;
  // Other formats of the same types.
  constexpr auto kSame =
      std::to_array<std::pair<ColumnType, ColumnType>>({{kNewDate, kDate},
                                                        {kTime2, kTime},
                                                        {kDateTime2, kDateTime},
                                                        {kTimestamp2, kTimestamp},
                                                        {kCompressedBlob, kBlob},
                                                        {kCompressedVarchar, kVarchar}});
  ByteReader reader(map.columns);
  const std::string_view logged = reader.Bytes(ReadPacked(reader));
  return std::ranges::equal(logged.substr(0, types.size()), types, [&](char is, char wanted) {
    return is == wanted || wanted == 0 ||
           std::ranges::count(
               kSame, std::pair(static_cast<ColumnType>(is), static_cast<ColumnType>(wanted))) > 0;
  });
}

Result<std::string> InflateMariadb(std::string_view compressed) {
  constexpr uint8_t kZlib = 0x80;  // The low three bits are the width of the length.
  constexpr uint64_t kBestZlibRatio = 1032;
  ByteReader reader(compressed);
  const uint8_t header = reader.Byte();
  uLongf length = reader.Big(header & 7);
  const std::string_view data = reader.Rest();
  if ((header & ~7) != kZlib || length > std::min(kMaxEventBytes, data.size() * kBestZlibRatio)) {
    return Error{"a compressed event has a header that is not understood"};
  }
  std::string bytes(length, '\0');
  if (uncompress(reinterpret_cast<Bytef*>(bytes.data()), &length,
                 reinterpret_cast<const Bytef*>(data.data()), data.size()) != Z_OK ||
      length != bytes.size()) {
    return Error{"a compressed event is damaged"};
  }
  return bytes;
}

uint64_t ReadPacked(ByteReader& reader) {
  const uint8_t first = reader.Byte();
  if (first < 251) return first;
  if (first == 251 || first == 255) reader.Fail();
  return reader.Little(first == 254 ? 8 : first - 250);
}

Status ForEachRow(const RowsEvent& event, std::span<const size_t> positions, size_t key_parts,
                  const RowVisitor& visit) {
  KS_ASSIGN(const Columns columns, ParseColumns(event.table.columns));
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] >= columns.layouts.size() ||
        (i < key_parts && columns.layouts[positions[i]].as_key == Cell::State::kOther)) {
      return Error{"the key column is not where the schema has it"};
    }
  }
  return VisitRows(event, columns, positions, visit);
}

bool MayChange(const RowsEvent& update, size_t position) {
  const Result<Columns> columns = ParseColumns(update.table.columns);
  if (!columns.ok() || position >= columns->layouts.size()) return true;
  bool changed = false;
  const auto compare = [&changed](auto before, auto after) {
    changed |= MayDiffer(before[0], after[0]);
  };
  return !VisitRows(update, *columns, {&position, 1}, compare).ok() || changed;
}

std::optional<Key> KeyColumn::FromBytes(std::string_view bytes) const {
  if (to_utf8) {
    const auto text = to_utf8(bytes);
    return text ? std::optional(codec.FromStored(*text)) : std::nullopt;
  }
  if (bytes.size() >= padded_bytes) return codec.FromStored(bytes);
  std::string padded(bytes);
  padded.resize(padded_bytes);
  return codec.FromStored(padded);
}

std::optional<Key> KeyColumn::FromCell(const Cell& cell) const {
  const bool integer = codec.is_integer();
  if (cell.state != (integer ? Cell::State::kInteger : Cell::State::kString)) return std::nullopt;
  if (!integer) return FromBytes(cell.bytes);
  const uint64_t value = ByteReader(cell.bytes).Little(cell.bytes.size());
  if (is_unsigned) return KeyCodec::FromUnsigned(value);
  const size_t unused_bits = 64 - 8 * cell.bytes.size();
  return KeyCodec::FromSigned(static_cast<int64_t>(value << unused_bits) >> unused_bits);
}

}  // namespace keysieve::mysql

#include "query/key_values.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "key/text_rule.h"

namespace keysieve::query {
namespace {

using Keys = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";

bool IsInteger(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.size() < 60 &&
         text.find_first_not_of(kDigits) == std::string_view::npos;
}

// Beyond 2^53 many integers are the same double. The ends stand for all that overflows.
bool AddNear(bool negative, double size, Keys& keys) {
  constexpr uint64_t kMost = std::numeric_limits<uint64_t>::max();
  const char* const sign = negative ? "-" : "";
  const auto whole = [](double x) { return x >= 0x1p64 ? kMost : static_cast<uint64_t>(x); };
  if (size >= 0x1p63) {
    for (const uint64_t end : {kMost / 2, kMost / 2 + 1, kMost}) keys.push_back(Cat(sign, end));
  }
  if (size > 0x1p64) return true;
  const bool exact = size < 0x1p53;
  const uint64_t first = whole(exact ? std::floor(size) : std::nextafter(size, 0));
  const uint64_t last = whole(exact ? std::ceil(size) : std::nextafter(size, 0x1p65));
  if (keys.size() + (last - first) >= kMaxKeysPerRequest) return false;
  for (uint64_t step = 0; step <= last - first; ++step) keys.push_back(Cat(sign, first + step));
  return true;
}

// MySQL takes the number that a text starts with, or else 0. A prepared statement may round it, or
// read only its first digits.
bool AddAsNumber(std::string_view text, Keys& keys) {
  const auto* start = std::ranges::find_if(text, [](unsigned char c) { return c > ' '; });
  const bool spaced = start != text.begin();
  text = {start, text.end()};
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  if (spaced || digits.empty()) keys.emplace_back("0");
  if (digits.empty() && !text.starts_with('.')) return true;
  double size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error == std::errc::result_out_of_range) {  // At either end.
    keys.emplace_back("0");
    size = std::numeric_limits<double>::max();
  }
  const auto whole = ParseNumber<uint64_t>(digits);
  if (whole && end != digits.end()) keys.push_back(Cat(negative ? "-" : "", *whole));
  return AddNear(negative, size, keys);
}

bool AddIntegers(Product product, const NamedTable::KeyColumn& column, const Value& value,
                 bool alone, Keys& keys) {
  const bool is_text = value.kind == Value::Kind::kText;
  if (!is_text && value.kind != Value::Kind::kNumber) return false;
  const auto small = ParseNumber<int64_t>(value.text);
  if (product == Product::kPostgres) {
    const int64_t most = std::numeric_limits<int64_t>::max() >> (64 - column.bits);
    keys.push_back(value.text);
    return is_text ? small && *small <= most && *small >= -most - 1 : IsInteger(value.text);
  }
  // MySQL compares exactly if it can make integers of all the values of a comparison.
  const bool is_exact = small && (product == Product::kSqlite || alone);
  if (is_exact) keys.push_back(value.text);
  return is_exact || (!column.holds_any_type && AddAsNumber(value.text, keys));
}

// MySQL would compare a number with the column as numbers.
bool AddText(Product product, const NamedTable::KeyColumn& column, const Value& value, Keys& keys) {
  const auto number = ParseNumber<int64_t>(value.text);
  const bool becomes_text = product == Product::kSqlite && value.kind == Value::Kind::kNumber &&
                            number && Cat(*number) == value.text;
  keys.push_back(value.text);
  return (value.kind == Value::Kind::kText || becomes_text) &&
         (product == Product::kMysql || value.text.find('\0') == std::string::npos) &&
         (!column.charset || column.charset->CanHold(value.text));
}

// In its usual form, which no server refuses.
bool AddUuid(const Value& value, Keys& keys) {
  const std::string& text = value.text;
  const auto is_dash = [&text](size_t at) { return text[at] == '-'; };
  keys.push_back(text);
  return value.kind == Value::Kind::kText &&
         (text.size() == 2 * kUuidBytes ||
          (text.size() == 2 * kUuidBytes + 4 &&
           std::ranges::all_of(std::array{8, 13, 18, 23}, is_dash)));
}

bool AddBytes(Product product, const KeyCodec& codec, const Value& value, Keys& keys) {
  keys.push_back(codec.FromStored(value.text).spelling);
  return value.kind == Value::Kind::kBytes ||
         (value.kind == Value::Kind::kText && product == Product::kMysql);
}

}  // namespace

bool AddEqualKeys(Product product, const KeyCodec& codec, const NamedTable::KeyColumn& column,
                  const Term& term, Keys& keys) {
  const auto is_integer = [](const Value& value) {
    return value.kind == Value::Kind::kNumber && ParseNumber<int64_t>(value.text);
  };
  const bool alone = term.sign == "=" || std::ranges::all_of(term.values, is_integer);
  return std::ranges::all_of(term.values, [&](const Value& value) {
    if (value.kind == Value::Kind::kNull) return true;
    if (codec.is_integer()) return AddIntegers(product, column, value, alone, keys);
    if (codec.type() == KeyType::kText) return AddText(product, column, value, keys);
    return codec.type() == KeyType::kUuid ? AddUuid(value, keys)
                                          : AddBytes(product, codec, value, keys);
  });
}

}  // namespace keysieve::query

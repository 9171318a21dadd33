#include "db/sql_source.h"

#include <openssl/evp.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <utility>

namespace keysieve {
namespace {

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

// The grammar and the databases allow half a surrogate pair, and the parser does not. So it sees
// other escapes in their place.
bool IsJson(std::string_view value) {
  std::string text(value);
  for (const char* surrogate : {"\\ud", "\\uD"}) boost::replace_all(text, surrogate, "\\u0");
  boost::json::parse_options options;
  options.max_depth = 256;
  boost::json::error_code error;
  boost::json::parse(text, error, {}, options);
  return !error;
}

std::string JsonString(std::string_view text) {
  if (!IsUtf8(text)) return Quote(Base64(text), '"');
  return boost::json::serialize(boost::json::string_view(text));
}

}  // namespace

bool ParsePrinted(const KeyCodec& codec, std::string_view value, BytesAs bytes_as, Key& key) {
  if (codec.is_integer() || codec.type() == KeyType::kUuid) {
    if (codec.Parse(value, key).ok()) return true;
  } else if (codec.type() == KeyType::kText || bytes_as == BytesAs::kRaw) {
    key = codec.FromStored(value);
    return true;
  } else if (const auto bytes =
                 value.starts_with("\\x") ? FromHex(value.substr(2)) : std::nullopt) {
    key = codec.FromStored(*bytes);
    return true;
  }
  key = {.exact = false};
  return false;
}

bool KeyPager::NextPage() {
  if (pages_ > 0) Visit();
  if (!wanted_ || (pages_ > 0 && !page_full())) return false;
  ++pages_;
  in_page_ = 0;
  return true;
}

std::string KeyPager::Statement(std::string_view last) const {
  return Cat("SELECT ", table_.key_expression, " FROM ", table_.from, " WHERE ",
             table_.RowsAfter(pages_ == 1 ? "" : last), " LIMIT ", page_rows_);
}

void KeyPager::Visit() {
  const size_t count = std::exchange(held_, 0);
  wanted_ = wanted_ && visit_({keys_.data(), count});
}

Result<uint64_t> KeyPager::Finish() const {
  if (!wanted_) return Error{"the scan was ended early"};
  return rows_;
}

Error RowTooLarge() { return {"the row is larger than the limit of 16 MiB; serve fewer columns"}; }

Result<std::string> RowToJson(std::span<const Column> columns,
                              const std::function<void(size_t, Field&)>& read) {
  std::string json;
  size_t bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    Field field{columns[i].kind};
    read(i, field);
    bytes += field.value.value_or("").size();
    if (bytes > kMaxServedRowBytes) return RowTooLarge();
    json += i == 0 ? '{' : ',';
    json += JsonString(columns[i].name);
    json += ':';
    const auto& [kind, value, buffer] = field;
    if (!value) {
      json += "null";
    } else if ((kind == ValueKind::kNumber || kind == ValueKind::kJson) && IsJson(*value)) {
      json += *value;
    } else {
      json += kind == ValueKind::kBinary ? Quote(Base64(*value), '"') : JsonString(*value);
    }
  }
  json += '}';
  return json;
}

}  // namespace keysieve

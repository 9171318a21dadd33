#include "db/row_writer.h"

#include <openssl/evp.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"

namespace keysieve {
namespace {

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

bool IsJson(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = 256;
  boost::json::error_code error;
  boost::json::parse(text, error, {}, options);
  return !error;
}

}  // namespace

void RowWriter::AddName(std::string_view column) {
  json_ += json_.empty() ? '{' : ',';
  json_ += boost::json::serialize(boost::json::string_view(column));
  json_ += ':';
}

void RowWriter::Add(std::string_view column, ValueKind kind, std::string_view value) {
  value_bytes_ += value.size();
  if (value_bytes_ > kMaxRowBytes) return;
  AddName(column);
  if ((kind == ValueKind::kNumber || kind == ValueKind::kJson) && IsJson(value)) {
    json_ += value;
  } else if (kind != ValueKind::kBinary && IsUtf8(value)) {
    json_ += boost::json::serialize(boost::json::string_view(value));
  } else {
    json_ += Quote(Base64(value), '"');
  }
}

void RowWriter::AddNull(std::string_view column) {
  AddName(column);
  json_ += "null";
}

Result<std::string> RowWriter::Finish() && {
  if (value_bytes_ > kMaxRowBytes) {
    return Error{"the row is larger than the limit of 16 MiB; serve fewer columns"};
  }
  json_ += '}';
  return std::move(json_);
}

}  // namespace keysieve

#include "db/dialect.h"

#include "base/text.h"

namespace keysieve {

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

}  // namespace keysieve

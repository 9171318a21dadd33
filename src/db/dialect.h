#pragma once

#include <string_view>

#include "key/key.h"

// How keys go into a database's SQL and come back from it. Sources and feeds call these, and so
// need not know the types of key.
namespace keysieve {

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

}  // namespace keysieve

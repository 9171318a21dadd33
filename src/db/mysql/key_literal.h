#pragma once

#include "db/mysql/connection.h"
#include "db/sql_source.h"

namespace keysieve::mysql {

// How reads and scans write a key in SQL. By type: the servers would match '42abc' to 42.
inline constexpr Dialect<std::string> kLiterals{
    .integer = KeyCodec::ToDecimal,
    .text = [](std::string_view text) { return TextLiteral(text); },
    .uuid = [](std::string_view bytes) { return Quote(ToHex(bytes), '\''); },
    .bytes = BytesLiteral};

}  // namespace keysieve::mysql

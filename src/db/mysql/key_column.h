#pragma once

#include <functional>
#include <optional>
#include <string>

#include "db/mysql/binlog_rows.h"
#include "key/key.h"

namespace keysieve::mysql {

// Makes keys of one column's stored values, for the scan and the Dispatcher.
struct KeyColumn {
  // Converts from the column's charset to UTF-8, if it can.
  using Decoder = std::function<std::optional<std::string>(std::string_view)>;

  size_t position = 0;  // Among all of the table's columns, hidden ones included.
  KeyCodec codec{KeyType::kInteger};
  bool is_unsigned = false;
  size_t padded_bytes = 0;  // Of BINARY and UUID, whose trailing zeros the binlog leaves out.
  Decoder to_utf8;          // Null if no conversion is needed.

  // From a string in the column's own charset. Empty if that cannot be converted.
  std::optional<Key> FromBytes(std::string_view bytes) const;
  // From a row image. Empty if the value is missing, or is not of this column's type.
  std::optional<Key> FromCell(const Cell& cell) const;
};

}  // namespace keysieve::mysql

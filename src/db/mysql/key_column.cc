#include "db/mysql/key_column.h"

namespace keysieve::mysql {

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

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/result.h"
#include "db/mysql/sql_lexer.h"
#include "key/key.h"

// Finds a key's columns in the row images of a binlog event and makes keys of them, for the
// Dispatcher.
namespace keysieve::mysql {

// No event is larger than the servers' greatest max_allowed_packet.
inline constexpr size_t kMaxEventBytes = size_t{1} << 30;

// The part of an event that MariaDB's log_bin_compress has compressed.
Result<std::string> InflateMariadb(std::string_view compressed);

// A length-encoded integer of the client protocol.
uint64_t ReadPacked(ByteReader& reader);

// A TABLE_MAP event. Its columns are parsed only for the tables that are followed.
struct TableMap {
  TableName name;
  std::string columns;
  uint64_t id = 0;  // Which changes whenever the server opens the table anew.
};

// What a table map has for a column of that DATA_TYPE, or 0 if that is not known.
char LoggedTypeOf(std::string_view data_type);
// Whether it starts with columns of those types. Hidden ones may follow.
bool HasTypes(const TableMap& map, std::string_view types);

struct RowsEvent {
  enum class Kind { kInsert, kUpdate, kDelete };

  const TableMap& table;
  Kind kind;
  bool compressed = false;    // By MariaDB.
  bool partial_json = false;  // MySQL's PARTIAL_UPDATE_ROWS.
  std::string_view body;      // From the column count on.
};

// One column of one row image.
struct Cell {
  enum class State { kNotLogged, kNull, kInteger, kString, kOther };
  State state = State::kNotLogged;
  std::string_view bytes;  // Little-endian, or a string without its length.

  bool operator==(const Cell&) const = default;
};

// Whether an update may have changed a column. The new image leaves out only columns that were not
// set. The old one may lack those that were.
inline bool MayDiffer(const Cell& before, const Cell& after) {
  return after.state != Cell::State::kNotLogged && after != before;
}

using RowVisitor = std::function<void(std::span<const Cell> before, std::span<Cell> after)>;

// Calls `visit` for each row with the columns at `positions`, before and after the change. The
// first `key_parts` of them must be integers or strings.
Status ForEachRow(const RowsEvent& event, std::span<const size_t> positions, size_t key_parts,
                  const RowVisitor& visit);

// Whether an update may have changed the column at `position`, which can be of any type.
bool MayChange(const RowsEvent& update, size_t position);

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

// All that the Dispatcher must know of a guard's table to make its changes.
struct LoggedKey {
  std::vector<KeyColumn> parts;
  std::vector<size_t> watched;  // A row whose column at such a position changes may come or go.
  bool unique = true;
  std::string types;  // Of all the columns, by LoggedTypeOf().
};

}  // namespace keysieve::mysql

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "base/result.h"
#include "db/mysql/sql_lexer.h"

// Finds one column in the row images of a binlog event, for the Dispatcher.
namespace keysieve::mysql {

// A length-encoded integer of the client protocol.
uint64_t ReadPacked(ByteReader& reader);

// A TABLE_MAP event. Its columns are parsed only for the tables that are followed.
struct TableMap {
  TableName name;
  std::string columns;
};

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
  enum class State { kNotLogged, kNull, kInteger, kString };
  State state = State::kNotLogged;
  std::string_view bytes;  // Little-endian, or a string without its length.

  bool operator==(const Cell&) const = default;
};

// Calls `visit` for each row with the column at `position`, before and after the change. The
// column must be an integer, or a string of bounded length.
Status ForEachRow(const RowsEvent& event, size_t position,
                  const std::function<void(const Cell& before, const Cell& after)>& visit);

}  // namespace keysieve::mysql

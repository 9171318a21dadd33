#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace keysieve::postgres {

struct Relation {
  struct Column {
    std::string name;
    bool in_identity = false;  // The old value comes with each change that removes it.
  };

  uint32_t oid = 0;
  std::vector<Column> columns;
};

struct Cell {
  enum class State : char { kNull = 'n', kUnchangedToast = 'u', kText = 't' };

  State state = State::kNull;
  std::string_view text;
};

// Each tuple is empty or has a cell for every column. An insert has no `before`, and neither has an
// update that keeps its identity.
struct RowChange {
  enum class Kind : char { kInsert = 'I', kUpdate = 'U', kDelete = 'D' };

  Kind kind;
  const Relation& relation;
  std::vector<Cell> before;
  std::vector<Cell> after;
};

}  // namespace keysieve::postgres

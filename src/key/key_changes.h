#pragma once

#include <optional>
#include <vector>

#include "key/change.h"

namespace keysieve {

// What one event of a log did to a guard's keys. Every feed makes its changes with this.
class KeyChanges {
 public:
  // Unless keys are `unique`, other rows may have the key of one that is inserted or deleted.
  explicit KeyChanges(bool unique) : unique_(unique) {}

  void Add(Change change);
  // For a row that keeps its key. Nothing here evaluates a guard's `where`, so a row that
  // `may_move` across it is taken to have both come and gone.
  void AddUpdate(Key key, bool may_move);

  // `before` and `after` are one row's logged values: empty where there is no row, or a NULL.
  // `key_of(value, is_new)` gives the key, or nothing if the value does not tell it.
  template <typename Value, typename KeyOf>
  void AddRow(const std::optional<Value>& before, const std::optional<Value>& after, bool may_move,
              const KeyOf& key_of) {
    const bool kept = before && before == after;
    if (before && !kept) {
      std::optional<Key> key = key_of(*before, false);
      unknown_rows |= !key;
      if (key) Add({Change::Kind::kDelete, std::move(*key)});
    }
    if (!after) return;
    const bool is_new = !kept || may_move;
    std::optional<Key> key = key_of(*after, is_new);
    if (!key) {
      (is_new ? unknown_insert : unknown_rows) = true;
    } else if (kept) {
      AddUpdate(std::move(*key), may_move);
    } else {
      Add({Change::Kind::kInsert, std::move(*key)});
    }
  }

  void DeliverTo(ChangeSink& sink) const;

  std::vector<Change> changes;
  bool unknown_rows = false;
  bool unknown_insert = false;  // Which is a gap.

 private:
  bool unique_;
};

}  // namespace keysieve

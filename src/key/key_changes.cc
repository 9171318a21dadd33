#include "key/key_changes.h"

namespace keysieve {

void KeyChanges::Add(Change change) {
  change.counted &= unique_;
  // The row may belong to a list that is cached under another id.
  unknown_rows |= !unique_ && !change.key.exact;
  changes.push_back(std::move(change));
}

void KeyChanges::AddUpdate(Key key, bool may_move) {
  if (!may_move) return Add({Change::Kind::kUpdate, std::move(key)});
  Add({Change::Kind::kInsert, key, /*counted=*/false});
  Add({Change::Kind::kDelete, std::move(key), /*counted=*/false});
}

void KeyChanges::DeliverTo(ChangeSink& sink) const {
  sink.OnChanges(changes);
  if (unknown_rows) sink.OnUnknownRows();
}

}  // namespace keysieve

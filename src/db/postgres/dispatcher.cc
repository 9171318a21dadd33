#include "db/postgres/dispatcher.h"

#include <algorithm>

#include "base/text.h"
#include "db/sql_source.h"

namespace keysieve::postgres {

void Dispatcher::Follow(ChangeSink& sink, std::set<uint32_t> relations, const Watch& watch) {
  Add(sink, std::move(relations), watch, [&](const Watch* old) {
    if (old == nullptr) invisible_.TouchAllOfEach();  // Its keys were not noted.
    // No fence may have come between a change and this renewal.
    if (old != nullptr && old->fingerprint != watch.fingerprint)
      sink.OnGap(watch.table + " was altered");
    return true;
  });
}

std::vector<std::string> Dispatcher::TableNames() {
  std::set<std::string> tables;
  ForAll([&](ChangeSink&, const Watch& watch) {
    tables.insert(watch.table);
    return Status();
  });
  return {tables.begin(), tables.end()};
}

void Dispatcher::CheckFingerprints(const std::map<std::string, std::string>& by_table) {
  ForAll([&](ChangeSink&, const Watch& watch) -> Status {
    const auto found = by_table.find(watch.table);
    if (found == by_table.end() || found->second == watch.fingerprint) return {};
    return Error{watch.table +
                 ", its partitions or its publication were altered, renamed or dropped"};
  });
}

void Dispatcher::Restart(uint64_t segment) {
  segment_ = segment;
  ClearPosition();
  invisible_.Clear();
}

void Dispatcher::OnBegin(uint32_t xid) {
  invisible_.Begin(xid);
  ClearPosition();
}

void Dispatcher::OnTruncate(uint32_t relation) {
  ForTables({relation},
            [](ChangeSink&, const Watch& watch) { return Error{watch.table + " was truncated"}; });
}

void Dispatcher::OnRow(const RowChange& change) {
  ForTables({change.relation.oid},
            [&](ChangeSink& sink, const Watch& watch) { return Deliver(change, watch, sink); });
}

Status Dispatcher::Deliver(const RowChange& change, const Watch& watch, ChangeSink& sink) {
  using State = Cell::State;
  const auto& columns = change.relation.columns;
  const auto column = std::ranges::find(columns, watch.column, &Relation::Column::name);
  if (column == columns.end())
    return Error{Cat("a change to ", watch.table, " came without its key")};
  const size_t at = column - columns.begin();
  Cell after = change.after.empty() ? Cell() : change.after[at];
  Cell before;
  bool knows_before = true;
  if (change.kind != RowChange::Kind::kInsert) {
    if (column->in_identity) before = change.before.empty() ? after : change.before[at];
    knows_before = column->in_identity && before.state != State::kUnchangedToast;
    if (after.state == State::kUnchangedToast) after = before;
  } else if (after.state == State::kUnchangedToast) {
    return Error{Cat("an insert into ", watch.table, " came without its key")};
  }

  const auto text = [](const Cell& cell) {
    return cell.state == State::kText ? std::optional(cell.text) : std::nullopt;
  };
  KeyChanges found;
  found.AddRow(text(before), text(after), [&](std::string_view value, Change::Kind /*kind*/) {
    Key key;
    return ParsePrinted(watch.codec, value, BytesAs::kHex, key) ? std::optional(std::move(key))
                                                                : std::nullopt;
  });
  if (found.unknown_rows || found.unknown_insert) {
    return Error{Cat("the key of ", watch.table, " has changed its type")};
  }
  found.unknown_rows = !knows_before;
  // Before the sink is told, so that a read which starts after the change knows of the commit.
  for (Change& known : found.changes) {
    known.counted = knows_before;
    invisible_.Touch(known.key);
  }
  if (!knows_before) invisible_.TouchAll();
  found.DeliverTo(sink);
  return {};
}

}  // namespace keysieve::postgres

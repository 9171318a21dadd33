#include "db/mysql/followers.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using Kind = RowsEvent::Kind;
using State = Cell::State;

bool SameTable(const Followers::Watch& watch, const TableName& a, const TableName& b) {
  if (!watch.names_ignore_case) return a == b;
  return EqualsIgnoringCase(a.schema, b.schema) && EqualsIgnoringCase(a.table, b.table);
}

bool Cascades(const Followers::Watch& watch, const RowsEvent& event) {
  if (event.kind == Kind::kInsert) return false;
  return std::ranges::any_of(watch.ancestors, [&](const Ancestor& ancestor) {
    return (event.kind == Kind::kDelete ? ancestor.on_delete : ancestor.on_update) &&
           (ancestor.name.table.empty() || SameTable(watch, ancestor.name, event.table.name));
  });
}

// What one event did to one key column.
struct KeyChanges {
  void Add(Kind kind, const KeyColumn& column, const Cell& before, const Cell& after) {
    // An update's image leaves out only columns that it did not set.
    const bool kept =
        kind == Kind::kUpdate && (after.state == State::kNotLogged ||
                                  (after.state == before.state && after.bytes == before.bytes));
    if (kind != Kind::kInsert && before.state != State::kNull) {
      auto key = column.FromCell(before);
      if (key)
        changes.push_back({kept ? Change::Kind::kUpdate : Change::Kind::kDelete, std::move(*key)});
      unknown_rows |= !key;
    }
    if (kind != Kind::kDelete && !kept && after.state != State::kNull) {
      auto key = column.FromCell(after);
      // Text that cannot be converted is a key all the same, though not an exact one.
      if (!key && after.state == State::kString && column.to_utf8) key = Key{.exact = false};
      if (key) changes.push_back({Change::Kind::kInsert, std::move(*key)});
      unknown_insert |= !key;
    }
  }

  std::vector<Change> changes;
  bool unknown_rows = false;
  bool unknown_insert = false;
};

Status Deliver(const RowsEvent& event, const KeyColumn& column, ChangeSink& sink) {
  KeyChanges found;
  const Status read = ForEachRow(
      event, column.position,
      [&](const Cell& before, const Cell& after) { found.Add(event.kind, column, before, after); });
  const std::string table = event.table.name.ToString();
  if (!read.ok())
    return Error{Cat("cannot decode a change to ", table, ": ", read.error().message)};
  if (found.unknown_insert) {
    return Error{
        Cat("a row of ", table, " was logged without its key; set binlog_row_image = FULL")};
  }
  sink.OnChanges(found.changes);
  if (found.unknown_rows) sink.OnUnknownRows();
  return {};
}

}  // namespace

void Followers::Expect(ChangeSink& sink, const TableName& name) {
  const std::lock_guard lock(mutex_);
  watches_.try_emplace(&sink, Watch{name});
}

void Followers::Begin(ChangeSink& sink, Watch watch) {
  const std::lock_guard lock(mutex_);
  const auto expected = watches_.find(&sink);
  if (expected == watches_.end()) return;
  expected->second = std::move(watch);
  if (position_) sink.OnPosition(*position_);
}

void Followers::Remove(ChangeSink& sink) {
  const std::lock_guard lock(mutex_);
  watches_.erase(&sink);
}

bool Followers::empty() {
  const std::lock_guard lock(mutex_);
  return watches_.empty();
}

void Followers::OnPosition(const LogPosition& position) {
  const std::lock_guard lock(mutex_);
  // Not every event says where it ends.
  if (std::exchange(last_reached_, position) == position) return;
  position_ = position;
  for (const auto& [sink, watch] : watches_) {
    if (watch.key) sink->OnPosition(position);
  }
}

void Followers::ForEach(const std::function<Status(ChangeSink&, const Watch&)>& visit) {
  const std::lock_guard lock(mutex_);
  position_.reset();
  std::erase_if(watches_, [&](const auto& entry) {
    const Status status = visit(*entry.first, entry.second);
    if (!status.ok()) entry.first->OnGap(status.error().message);
    return !status.ok();
  });
}

void Followers::OnRows(const RowsEvent& event) {
  ForEach([&](ChangeSink& sink, const Watch& watch) -> Status {
    if (Cascades(watch, event)) sink.OnUnknownRows();
    if (!watch.key || !SameTable(watch, watch.name, event.table.name)) return {};
    return Deliver(event, *watch.key, sink);
  });
}

void Followers::OnStatement(const StatementEffect& effect) {
  if (effect.writes_rows) {
    return OnGap("a write was logged as a statement; every writer needs binlog_format = ROW");
  }
  if (effect.tables.empty()) return;
  ForEach([&](ChangeSink& /*sink*/, const Watch& watch) -> Status {
    if (effect.Touches(watch.name)) {
      return Error{Cat(watch.name.ToString(), " was altered, truncated, renamed or dropped")};
    }
    for (const Ancestor& ancestor : watch.ancestors) {
      if (!effect.relinks || !effect.Touches(ancestor.name)) continue;
      return Error{
          Cat(ancestor.name.ToString(), ", whose changes cascade, was altered or renamed")};
    }
    return {};
  });
}

void Followers::OnGap(const std::string& reason) {
  ForEach([&](ChangeSink& /*sink*/, const Watch& /*watch*/) { return Error{reason}; });
  const std::lock_guard lock(mutex_);
  last_reached_ = {};
}

}  // namespace keysieve::mysql

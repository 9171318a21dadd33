#include "db/mysql/dispatcher.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using Kind = RowsEvent::Kind;
using State = Cell::State;

// The index ignores case, which SameTable() then looks at.
std::string IdOf(const TableName& name) { return Lower(name.ToString()); }
constexpr const char* kAnyTable = "";

bool SameTable(const Watch& watch, const TableName& a, const TableName& b) {
  if (!watch.names_ignore_case) return a == b;
  return EqualsIgnoringCase(a.schema, b.schema) && EqualsIgnoringCase(a.table, b.table);
}

bool Cascades(const Watch& watch, const RowsEvent& event) {
  if (event.kind == Kind::kInsert) return false;
  return std::ranges::any_of(watch.ancestors, [&](const Ancestor& ancestor) {
    return (event.kind == Kind::kDelete ? ancestor.on_delete : ancestor.on_update) &&
           (ancestor.name.table.empty() || SameTable(watch, ancestor.name, event.table.name));
  });
}

Status Deliver(const RowsEvent& event, const KeyColumn& column, ChangeSink& sink) {
  const auto key_of = [&](const Cell& cell, Change::Kind kind) {
    auto key = column.FromCell(cell);
    // New text that cannot be converted is a key all the same, though not an exact one.
    if (!key && kind == Change::Kind::kInsert && cell.state == State::kString && column.to_utf8)
      key = Key{.exact = false};
    return key;
  };
  const auto value = [&](const Cell& cell, Kind without_it) {
    return event.kind == without_it || cell.state == State::kNull ? std::nullopt
                                                                  : std::optional(cell);
  };
  KeyChanges found;
  const Status read =
      ForEachRow(event, column.position, [&](const Cell& before, const Cell& after) {
        // An update's image leaves out only columns that it did not set.
        const bool unset = event.kind == Kind::kUpdate && after.state == State::kNotLogged;
        found.AddRow(value(before, Kind::kInsert), value(unset ? before : after, Kind::kDelete),
                     key_of);
      });
  const std::string table = event.table.name.ToString();
  if (!read.ok())
    return Error{Cat("cannot decode a change to ", table, ": ", read.error().message)};
  if (found.unknown_insert) {
    return Error{
        Cat("a row of ", table, " was logged without its key; set binlog_row_image = FULL")};
  }
  found.DeliverTo(sink);
  return {};
}

}  // namespace

void Dispatcher::Expect(ChangeSink& sink, const TableName& name) {
  Add(sink, {}, Watch{name}, [](const Watch* old) { return old == nullptr; });
}

void Dispatcher::Begin(ChangeSink& sink, Watch watch) {
  std::set<std::string> tables = {IdOf(watch.name)};
  for (const Ancestor& ancestor : watch.ancestors) {
    tables.insert(ancestor.name.table.empty() ? kAnyTable : IdOf(ancestor.name));
  }
  if (tables.contains(kAnyTable)) tables = {kAnyTable};  // Or it would get some events twice.
  Add(sink, std::move(tables), std::move(watch), [](const Watch* old) { return old != nullptr; });
}

void Dispatcher::OnPosition(const LogPosition& position) {
  // Not every event says where it ends.
  if (std::exchange(last_reached_, position) != position) ReportPosition(position);
}

void Dispatcher::OnRows(const RowsEvent& event) {
  ForTables({IdOf(event.table.name), kAnyTable}, [&](ChangeSink& sink, const Watch& watch) {
    if (Cascades(watch, event)) sink.OnUnknownRows();
    if (!SameTable(watch, watch.name, event.table.name)) return Status();
    return Deliver(event, watch.key, sink);
  });
}

void Dispatcher::OnStatement(const StatementEffect& effect) {
  if (effect.writes_rows) {
    return OnGap("a write was logged as a statement; every writer needs binlog_format = ROW");
  }
  if (effect.tables.empty()) return;
  ClearPosition();
  ForAll([&](ChangeSink& /*sink*/, const Watch& watch) -> Status {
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

void Dispatcher::OnGap(const std::string& reason) {
  ClearPosition();
  ReportGap(reason);
  last_reached_ = {};
}

}  // namespace keysieve::mysql

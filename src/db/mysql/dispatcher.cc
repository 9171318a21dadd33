#include "db/mysql/dispatcher.h"

#include <algorithm>

#include "base/text.h"
#include "db/sql_source.h"
#include "key/key_changes.h"

namespace keysieve::mysql {
namespace {

using Kind = RowsEvent::Kind;
using State = Cell::State;

constexpr const char* kLoggedAsStatement =
    "a write was logged as a statement; every writer needs binlog_format = ROW";

bool IsAnyTable(const Ancestor& ancestor) { return ancestor.name.table.empty(); }

bool Holds(const std::set<TableName>& names, const TableName& name) {
  return names.contains(name) || names.contains({name.schema, ""});
}

bool Cascades(const Ancestor& ancestor, const TableName& table, const RowsEvent& event) {
  if (event.kind == Kind::kInsert || !(IsAnyTable(ancestor) || ancestor.name == table))
    return false;
  if (ancestor.any_change) return true;
  if (event.kind == Kind::kDelete) return ancestor.on_delete;
  return std::ranges::any_of(ancestor.columns,
                             [&](size_t position) { return MayChange(event, position); });
}

// The schema that was read may be newer than events that were judged by it, so what those left in
// the cache goes too.
void ForgetShape(const Ancestor& ancestor, ChangeSink& sink) {
  if (!std::exchange(ancestor.any_change, true)) sink.OnUnknownRows();
}

// A key's parts in one row image.
struct KeyCells {
  // Empty if a part is NULL.
  static std::optional<KeyCells> Of(std::span<const Cell> cells) {
    if (std::ranges::count(cells, State::kNull, &Cell::state) > 0) return std::nullopt;
    return KeyCells{cells};
  }
  bool operator==(const KeyCells& other) const { return std::ranges::equal(cells, other.cells); }

  std::span<const Cell> cells;
};

std::optional<Key> KeyOf(const LoggedKey& logged, const KeyCells& image, bool is_new) {
  const auto read = [&](size_t i, Key& part) {
    std::optional<Key> known = logged.parts[i].FromCell(image.cells[i]);
    part = known ? std::move(*known) : Key{.exact = false};
    // New text that cannot be converted is a key all the same, though not an exact one.
    return known || (is_new && image.cells[i].state == State::kString && logged.parts[i].to_utf8);
  };
  Key key;
  return ReadKey(logged.parts.size(), key, read) ? std::optional(std::move(key)) : std::nullopt;
}

Status Deliver(const RowsEvent& event, const LoggedKey& logged, ChangeSink& sink) {
  if (!HasTypes(event.table, logged.types)) {
    return Error{Cat("a row of ", event.table.name.ToString(),
                     " was logged with other columns than the table had")};
  }
  const size_t parts = logged.parts.size();
  std::vector<size_t> positions(parts);
  std::ranges::transform(logged.parts, positions.begin(), &KeyColumn::position);
  positions.insert(positions.end(), logged.watched.begin(), logged.watched.end());
  KeyChanges found(logged.unique);
  const auto add = [&](std::span<const Cell> before, std::span<Cell> after) {
    bool may_move = false;
    for (size_t i = 0; event.kind == Kind::kUpdate && i < after.size(); ++i) {
      may_move |= i >= parts && MayDiffer(before[i], after[i]);
      if (after[i].state == State::kNotLogged) after[i] = before[i];
    }
    found.AddRow(event.kind == Kind::kInsert ? std::nullopt : KeyCells::Of(before.first(parts)),
                 event.kind == Kind::kDelete ? std::nullopt : KeyCells::Of(after.first(parts)),
                 may_move, std::bind_front(KeyOf, std::cref(logged)));
  };
  const Status read = ForEachRow(event, positions, parts, add);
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

uint64_t Dispatcher::Expect(ChangeSink& sink, const TableName& name) {
  Add(sink, {}, Watch{name}, [](const Watch* old) { return old == nullptr; });
  return reshapes_;
}

void Dispatcher::Begin(ChangeSink& sink, Watch watch, uint64_t ticket) {
  if (!Followed().contains(watch.name))
    hidden_writes_.Begin(watch.name, watch.stamp, SystemClock().Now());
  std::set<TableName> tables = {watch.name};
  for (const Ancestor& ancestor : watch.ancestors) tables.insert(ancestor.name);
  if (tables.contains({})) tables = {TableName()};  // Or it would get some events twice.
  Add(sink, std::move(tables), std::move(watch), [](const Watch* old) { return old != nullptr; });
  if (reshapes_ == ticket) return;
  // Until now it was not known which tables to mind besides the sink's own.
  ForAll([&](ChangeSink& each, const Watch& its) {
    if (&each != &sink) return Status();
    for (const Ancestor& ancestor : its.ancestors) ForgetShape(ancestor, sink);
    return Status();
  });
}

std::set<TableName> Dispatcher::Followed() {
  std::set<TableName> names;
  ForAll([&](ChangeSink&, const Watch& watch) {
    if (!watch.key.parts.empty()) names.insert(watch.name);
    return Status();
  });
  return names;
}

// Those that it cascades to have lost rows unseen too.
void Dispatcher::ReportGapOf(const TableName& name, const std::string& reason) {
  ForAll([&](ChangeSink& sink, const Watch& watch) -> Status {
    if (std::ranges::count(watch.ancestors, name, &Ancestor::name) > 0) sink.OnUnknownRows();
    return watch.name == name ? Error{reason} : Status();
  });
}

void Dispatcher::OnPosition(const LogPosition& position) {
  // Not every event says where it ends.
  if (std::exchange(last_reached_, position) != position) ReportPosition(position);
}

void Dispatcher::OnRows(const RowsEvent& event) {
  const Result<TableName> table = Folded(event.table.name, kUtf8Collation, kUtf8Collation);
  if (!table.ok()) return OnGap("cannot tell which table changed: " + table.error().message);
  ReportTable(*table);  // In case it was made unlogged, or just before it was watched for.
  // Its columns may have changed places with others of their types.
  if (hidden_writes_.OnRows(*table, event) && peek_) {
    const std::optional<TableStamp> stamp = peek_(*table);
    if (stamp && hidden_writes_.WasMadeAnew(*table, *stamp))
      ReportGapOf(*table, table->ToString() + " was altered or made anew");
  }
  ForTables({*table, TableName()}, [&](ChangeSink& sink, const Watch& watch) {
    const auto cascades = [&](const Ancestor& each) { return Cascades(each, *table, event); };
    if (std::ranges::any_of(watch.ancestors, cascades)) {
      hidden_writes_.OnCascade(watch.name);
      sink.OnUnknownRows();
    }
    return watch.name == *table ? Deliver(event, watch.key, sink) : Status();
  });
}

void Dispatcher::OnStatement(const StatementEffect& effect) {
  if (effect.writes_rows) return OnGap(kLoggedAsStatement);
  if (const Status applied = Apply(effect); !applied.ok())
    OnGap("cannot tell which table a statement names: " + applied.error().message);
}

Result<TableName> Dispatcher::Folded(const TableName& name, unsigned schema_collation,
                                     unsigned table_collation) const {
  if (!fold_) return name;
  TableName folded;
  KS_ASSIGN(folded.schema, fold_(name.schema, schema_collation));
  KS_ASSIGN(folded.table, fold_(name.table, table_collation));
  return folded;
}

// A default schema is in UTF-8 whatever the statement is in.
Result<std::set<TableName>> Dispatcher::Meanings(const std::vector<TableName>& names,
                                                 unsigned collation) const {
  std::set<TableName> meanings;
  for (const TableName& name : names) {
    const unsigned of_schema = IsUtf8(name.schema) ? kUtf8Collation : collation;
    const unsigned of_table = IsUtf8(name.table) ? kUtf8Collation : collation;
    for (const auto& [schema, table] :
         {std::pair(collation, collation), std::pair(of_schema, collation),
          std::pair(of_schema, of_table)}) {
      KS_ASSIGN(TableName meaning, Folded(name, schema, table));
      // Bytes that are no text in that charset come back empty.
      if (meaning.table.empty() == name.table.empty()) meanings.insert(std::move(meaning));
    }
  }
  return meanings;
}

Status Dispatcher::Apply(const StatementEffect& effect) {
  KS_ASSIGN(const auto written, Meanings(effect.written, effect.collation));
  KS_ASSIGN(const auto tables, Meanings(effect.tables, effect.collation));
  KS_ASSIGN(auto views, Meanings(effect.views, effect.collation));
  const auto is_view = [this](const TableName& name) { return system_views_.contains(name); };
  if (effect.relinks && std::ranges::any_of(tables, is_view)) views = tables;
  for (const TableName& view : views) {
    if (view.schema == "mysql") system_views_.insert(view);
  }
  KS_ASSIGN(const auto optimized, Meanings(effect.optimized, effect.collation));
  hidden_writes_.OnOptimized(optimized);
  if (written.empty() && tables.empty()) return {};
  if (!effect.if_missing) hidden_writes_.OnRedefined(tables, effect.drops);

  const bool through_view = std::ranges::any_of(written, is_view);
  if (!tables.empty() && !effect.if_missing) ++reshapes_;
  ClearPosition();
  ForAll([&](ChangeSink& sink, const Watch& watch) -> Status {
    if (through_view || Holds(written, watch.name)) return Error{kLoggedAsStatement};
    if (!effect.if_missing && Holds(tables, watch.name)) {
      return Error{Cat(watch.name.ToString(), " was altered, truncated, renamed or dropped")};
    }
    for (const Ancestor& ancestor : watch.ancestors) {
      if (IsAnyTable(ancestor) ? !written.empty() : Holds(written, ancestor.name)) {
        hidden_writes_.OnCascade(watch.name);
        sink.OnUnknownRows();
      }
      // One whose shape is known exists.
      if (!Holds(tables, ancestor.name) || (effect.if_missing && !ancestor.any_change)) continue;
      if (effect.relinks) {
        return Error{
            Cat(ancestor.name.ToString(), ", whose changes cascade, was altered or renamed")};
      }
      if (effect.reshapes || ancestor.has_hidden_period) ForgetShape(ancestor, sink);
    }
    return {};
  });
  for (const TableName& table : tables) ReportTable(table);
  return {};
}

void Dispatcher::ReportTable(const TableName& name) {
  ReportTables([&](std::span<const TablePattern> patterns) {
    const bool matches = !name.table.empty() && MatchesAny(patterns, {name.schema, name.table});
    return matches ? std::vector{name.ToString()} : std::vector<std::string>();
  });
}

void Dispatcher::OnGap(const std::string& reason) {
  ClearPosition();
  ReportGap(reason);
  last_reached_ = {};
}

}  // namespace keysieve::mysql

#include "db/postgres/dispatcher.h"

#include <algorithm>

#include "base/text.h"
#include "db/sql_source.h"
#include "key/key_changes.h"

namespace keysieve::postgres {
namespace {

using State = Cell::State;

// A key's parts in one version of a row. One that the stream does not tell is empty.
using KeyValues = std::vector<std::optional<std::string_view>>;

// Empty if a part is NULL.
std::optional<KeyValues> ValuesOf(std::span<const Cell> cells) {
  KeyValues values;
  for (const Cell& cell : cells) {
    if (cell.state == State::kNull) return std::nullopt;
    values.push_back(cell.state == State::kText ? std::optional(cell.text) : std::nullopt);
  }
  return values;
}

bool IsKnown(const std::optional<KeyValues>& values) {
  return !values ||
         std::ranges::all_of(*values, [](const auto& value) { return value.has_value(); });
}

// A row's key before and after a change. Each is empty where there is no row, or a NULL.
struct LoggedKeys {
  std::optional<KeyValues> before;
  std::optional<KeyValues> after;
};

Result<LoggedKeys> FindKeys(const RowChange& change, const Watch& watch) {
  constexpr Cell kUnknown{State::kUnchangedToast};
  const auto& columns = change.relation.columns;
  std::vector<Cell> before;
  std::vector<Cell> after;
  for (const std::string& name : watch.columns) {
    const auto column = std::ranges::find(columns, name, &Relation::Column::name);
    if (column == columns.end())
      return Error{Cat("a change to ", watch.table, " came without its key")};
    const size_t at = column - columns.begin();
    after.push_back(change.after.empty() ? Cell() : change.after[at]);
    if (change.kind == RowChange::Kind::kInsert) {
      before.emplace_back();
      continue;
    }
    before.push_back(!column->in_identity    ? kUnknown
                     : change.before.empty() ? after.back()
                                             : change.before[at]);
    if (after.back().state == State::kUnchangedToast) after.back() = before.back();
  }
  return LoggedKeys{ValuesOf(before), ValuesOf(after)};
}

}  // namespace

void Dispatcher::Follow(ChangeSink& sink, std::set<uint32_t> relations, const Watch& watch) {
  MutexLock lock(columns_mutex_);
  for (const uint32_t relation : relations)
    key_columns_[relation].insert(watch.columns.begin(), watch.columns.end());
  lock.unlock();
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

std::set<std::string> Dispatcher::MutableTypes() {
  std::set<std::string> types;
  ForAll([&](ChangeSink&, const Watch& watch) {
    types.insert(watch.mutable_types.begin(), watch.mutable_types.end());
    return Status();
  });
  return types;
}

void Dispatcher::CheckFingerprints(const std::map<std::string, Catalogued>& by_table) {
  ForAll([&](ChangeSink&, const Watch& watch) -> Status {
    const auto found = by_table.find(watch.table);
    if (found == by_table.end()) return {};
    const auto& [fingerprint, index_shapes] = found->second;
    if (fingerprint == watch.fingerprint && index_shapes.contains(watch.index_shape)) return {};
    return Error{watch.table +
                 ", its types, its partitions or its publication were altered, renamed or dropped"};
  });
}

void Dispatcher::Restart(uint64_t segment) {
  segment_ = segment;
  ClearPosition();
  invisible_.Restart(segment);
}

std::set<std::string> Dispatcher::KeyColumns(uint32_t relation) {
  const MutexLock lock(columns_mutex_);
  const auto found = key_columns_.find(relation);
  return found == key_columns_.end() ? std::set<std::string>() : found->second;
}

void Dispatcher::OnBegin(uint32_t xid) {
  invisible_.Begin(xid);
  ClearPosition();
}

void Dispatcher::OnTruncate(uint32_t relation) {
  ForTables({relation},
            [](ChangeSink&, const Watch& watch) { return Error{watch.table + " was truncated"}; });
}

void Dispatcher::OnLostRows(uint32_t relation) {
  invisible_.TouchAll();
  ForTables({relation}, [](ChangeSink&, const Watch& watch) {
    return Error{
        Cat("a large transaction changed rows of ", watch.table, " whose keys were not kept")};
  });
}

void Dispatcher::OnRow(const RowChange& change) {
  ForTables({change.relation.oid},
            [&](ChangeSink& sink, const Watch& watch) { return Deliver(change, watch, sink); });
}

Status Dispatcher::Deliver(const RowChange& change, const Watch& watch, ChangeSink& sink) {
  KS_ASSIGN(LoggedKeys keys, FindKeys(change, watch));
  const bool knows_before = IsKnown(keys.before);
  if (!knows_before) keys.before.reset();
  // The stream leaves out a large value that an update did not change.
  if (!IsKnown(keys.after)) {
    if (change.kind == RowChange::Kind::kInsert) {
      return Error{Cat("an insert into ", watch.table, " came without its key")};
    }
    if (watch.conditional || watch.columns.size() > 1) {
      return Error{Cat("an update of ", watch.table, " came without its key",
                       watch.may_have_full_identity ? "; give it REPLICA IDENTITY FULL" : "")};
    }
    keys.after.reset();
  }

  bool parsed = true;
  KeyChanges found(watch.unique);
  found.AddRow(keys.before, keys.after, watch.conditional,
               [&](const KeyValues& values, bool /*is_new*/) {
                 Key key;
                 parsed &= ReadKey(values.size(), key, [&](size_t i, Key& part) {
                   return ParsePrinted(watch.codec.parts()[i], *values[i], BytesAs::kHex, part);
                 });
                 return std::optional(std::move(key));
               });
  if (!parsed) return Error{Cat("the key of ", watch.table, " has changed its type")};
  found.unknown_rows |= !knows_before;
  // Before the sink is told, so that a read which starts after the change knows of the commit.
  for (Change& known : found.changes) {
    known.counted &= knows_before;
    invisible_.Touch(known.key);
  }
  if (found.unknown_rows) invisible_.TouchAll();
  found.DeliverTo(sink);
  return {};
}

}  // namespace keysieve::postgres

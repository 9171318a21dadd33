#include "cli/suggest.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace keysieve {
namespace {

using Names = std::vector<std::string>;

bool IsColumn(const TableOutline& outline, const std::string& name) {
  return std::ranges::count(outline.columns, name, &TableOutline::Column::name) > 0;
}

Names NamedKey(const TableOutline& outline, const std::string& wanted) {
  if (IsColumn(outline, wanted)) return {wanted};
  Names key;
  for (const std::string_view name : Split(wanted, ',')) key.emplace_back(Trim(name));
  return key;
}

// Unique indexes of one column come first, and then the primary key. After a whole index come its
// leading columns, in case one of the others cannot be part of a key.
std::vector<Names> IndexedKeys(const TableOutline& outline) {
  std::multimap<std::tuple<bool, bool, bool, bool>, const Index*, std::greater<>> ranked;
  for (const Index& index : outline.indexes) {
    const bool single = index.unique && index.parts.size() == 1;
    ranked.emplace(std::tuple(!index.partial, single, index.primary, index.unique), &index);
  }
  std::vector<Names> keys;
  for (const auto& [rank, index] : ranked) {
    Names key;
    for (const Index::Part& part : index->parts) {
      if (!IsColumn(outline, part.column) || MarksDeletion(part.column)) break;
      key.push_back(part.column);
    }
    for (; !key.empty(); key.pop_back()) keys.push_back(key);
  }
  return keys;
}

// A partitioned table's primary key may start with a time. Its id then needs an index of its own.
Names IdAfterFirstColumn(const TableOutline& outline) {
  const Names primary = PrimaryColumns(outline.indexes);
  if (primary.size() < 2) return {};
  const auto id = std::ranges::find(primary.begin() + 1, primary.end(), "id", Lower);
  return {id == primary.end() ? primary.back() : *id};
}

Result<RowSample> SampleRows(Database& database, const std::string& table,
                             const TableOutline& outline) {
  if (std::ranges::any_of(outline.columns, MarksDeletion, &TableOutline::Column::name)) {
    for (const Names& key : IndexedKeys(outline)) {
      if (database.Open({table, key}).ok()) return RowSample::Take(database, {table, key});
    }
  }
  return Error{"no rows were read"};
}

TableSpec SpecOf(const std::string& table, const Suggestion& guard) {
  return {
      .table = table, .key = guard.key, .where = guard.needs_where ? guard.soft_deletes.where : ""};
}

Result<Suggestion> TryKey(Database& database, const std::string& table, const Names& key,
                          std::span<const SoftDeletes> index_conditions) {
  Suggestion guard{.key = key};
  const Status opened = database.Open({table, key}).status();
  if (!opened.ok()) {
    const auto found = std::ranges::find_if(index_conditions, [&](const SoftDeletes& each) {
      return database.Open({.table = table, .key = key, .where = each.where}).ok();
    });
    if (found == index_conditions.end()) return opened.error();
    guard.soft_deletes = *found;
    guard.needs_where = true;
  }
  const std::vector<TableSpec> specs = {SpecOf(table, guard)};
  guard.blockers = database.Check(specs, /*with_feed=*/true, [](size_t, const auto&) {}).blockers;
  return guard;
}

// The first of the keys in whose way least stands. What the server lacks stands in the way of all.
Result<Suggestion> ChooseKey(Database& database, const std::string& table,
                             std::span<const Names> keys,
                             std::span<const SoftDeletes> index_conditions) {
  if (keys.empty())
    return Error{Cat(table, " has no index to take a key from; name the key's columns with --key")};
  Result<Suggestion> best = TryKey(database, table, keys[0], index_conditions);
  const Names against_first = best.ok() ? best->blockers : Names{best.error().message};
  for (const Names& key : keys.subspan(1)) {
    if (best.ok() && best->blockers.empty()) break;
    Result<Suggestion> next = TryKey(database, table, key, index_conditions);
    if (!next.ok() || (best.ok() && next->blockers.size() >= best->blockers.size())) continue;
    for (const std::string& reason : against_first) {
      if (std::ranges::count(next->blockers, reason) > 0) continue;
      next->passed_over = Cat("The key is not ", Join(keys[0], ", "), ": ", reason);
    }
    best = std::move(next);
  }
  return best;
}

}  // namespace

Result<Suggestion> Suggest(Database& database, const std::string& table, const std::string& key) {
  KS_ASSIGN(const TableOutline outline, database.Outline(table));
  const Result<RowSample> sample = SampleRows(database, table, outline);
  const bool has_partial = std::ranges::any_of(outline.indexes, &Index::partial);
  const std::vector<Names> keys =
      key.empty() ? IndexedKeys(outline) : std::vector<Names>{NamedKey(outline, key)};
  Result<Suggestion> guard =
      ChooseKey(database, table, keys,
                has_partial ? IndexConditions(outline, sample) : std::vector<SoftDeletes>());
  if (!guard.ok()) {
    const Names id = key.empty() ? IdAfterFirstColumn(outline) : Names();
    const Status by_id = id.empty() ? Status() : database.Open({table, id}).status();
    if (by_id.ok() || by_id.error().message == guard.error().message) return guard;
    return Error{Cat(guard.error().message, ". As for ", id[0], " alone, ", by_id.error().message)};
  }
  if (!guard->needs_where) guard->soft_deletes = FindSoftDeletes(outline, sample);
  guard->key_form = FindKeyForm(database, SpecOf(table, *guard));
  for (const TableOutline::Column& column : outline.columns) {
    if (std::ranges::count(guard->key, column.name) == 0)
      guard->other_columns.push_back(column.name);
  }
  return guard;
}

}  // namespace keysieve

#include "db/index.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve {
namespace {

bool IsOrdered(const Index& index, std::span<const KeyPart> key, std::vector<std::string> primary) {
  std::erase_if(primary, [key](const auto& name) {
    return std::ranges::count(key, name, &KeyPart::name) > 0;
  });
  for (size_t i = 0; i < primary.size(); ++i) {
    if (key.size() + i == index.parts.size()) return index.ends_in_primary;
    const Index::Part& part = index.parts[key.size() + i];
    if (part.column != primary[i] || part.prefix != 0) return false;
  }
  return true;
}

bool HasCondition(const Index& index, const SqlTable& table) {
  std::set<std::string> wanted = table.where_columns;
  for (const KeyPart& part : table.key) wanted.erase(part.name);
  for (const Index::Part& part : std::span(index.parts).subspan(table.key.size())) {
    if (wanted.erase(part.column) == 0) break;
  }
  return wanted.empty() || index.partial;
}

std::optional<KeyIndex> Fit(const Index& index, std::span<const KeyPart> key) {
  if (index.parts.size() < key.size()) return std::nullopt;
  KeyIndex fit{&index};
  for (const Index::Part& part : std::span(index.parts).first(key.size())) {
    const size_t place = std::ranges::find(key, part.column, &KeyPart::name) - key.begin();
    if (place == key.size() || std::ranges::count(fit.key_parts, place) > 0) return std::nullopt;
    fit.key_parts.push_back(place);
    fit.whole &= part.prefix == 0;
  }
  fit.unique = index.unique && fit.whole && index.parts.size() == key.size();
  return fit;
}

}  // namespace

std::vector<KeyIndex> RankIndexes(std::span<const Index> indexes, const SqlTable& table) {
  const std::vector<std::string> primary = PrimaryColumns(indexes);
  std::vector<KeyIndex> ranked;
  for (const Index& index : indexes) {
    std::optional<KeyIndex> fit = Fit(index, table.key);
    if (!fit) continue;
    fit->ordered = fit->unique || (fit->whole && IsOrdered(index, table.key, primary));
    fit->has_condition = fit->unique || HasCondition(index, table);
    ranked.push_back(std::move(*fit));
  }
  std::ranges::sort(ranked, std::greater(), [indexes](const KeyIndex& each) {
    return std::tuple(each.unique, each.whole, each.has_condition, each.ordered,
                      !each.index->partial, indexes.data() - each.index);
  });
  return ranked;
}

std::vector<std::string> PrimaryColumns(std::span<const Index> indexes) {
  std::vector<std::string> columns;
  const auto primary = std::ranges::find_if(indexes, &Index::primary);
  if (primary == indexes.end()) return columns;
  for (const Index::Part& part : primary->parts) columns.push_back(part.column);
  return columns;
}

void UseIndex(const KeyIndex& chosen, std::span<const Index> indexes, char quote, SqlTable& table) {
  table.unique = chosen.unique && !table.spec.all_rows;
  table.partial_index = chosen.index->partial;
  table.tests_rows = !chosen.has_condition;
  if (!chosen.unique) {
    for (const std::string& name : PrimaryColumns(indexes))
      table.primary.push_back(Quote(name, quote));
  }
  table.ordered = chosen.ordered || table.primary.empty();
  for (size_t i = 0; i < chosen.key_parts.size(); ++i) {
    const size_t part = chosen.key_parts[i];
    table.order.push_back({.expression = table.key[part].expression, .selected = part});
    if (IsAgainstFirst(*chosen.index, i)) table.order.back().Reverse();
  }
}

std::string IndexNameFor(const std::string& table, std::span<const KeyPart> key) {
  return Cat(table, "_", Join(NamesOf(key), "_"), "_key");
}

std::string CreateIndex(const std::string& name, const std::string& quoted_table,
                        std::span<const KeyPart> key) {
  std::vector<std::string> columns;
  for (const KeyPart& part : key) columns.push_back(Quote(part.name, '"'));
  return Cat("CREATE INDEX ", name.empty() ? "" : Quote(name, '"') + " ", "ON ", quoted_table, " (",
             Join(columns, ", "), ");");
}

Error NoIndex(const std::string& table, std::span<const KeyPart> key,
              std::span<const KeyIndex> unusable, const std::string& statement) {
  std::string why = "no index starts with that;";
  if (!unusable.empty()) {
    why = Cat("the index ", unusable[0].index->name,
              unusable[0].index->partial
                  ? " is partial; give the guard a where that repeats its condition, or"
                  : " does not compare as the column's own = does;");
  }
  return Error{Cat("each read by ", KeyName(table, key), " would scan the table, as ", why,
                   " make one with: ", statement)};
}

}  // namespace keysieve

#include "db/sqlite/indexes.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keysieve::sqlite {
namespace {

using Collations = std::vector<std::string>;

// In the order of the key.
Collations CollationsOf(const KeyIndex& each) {
  Collations collations(each.key_parts.size());
  for (size_t i = 0; i < collations.size(); ++i)
    collations[each.key_parts[i]] = each.index->parts[i].collation;
  return collations;
}

// The columns' own, or those of an index where a column has none. A unique index comes first. A
// partial one has no say, so that all guards of a key agree on its triggers.
Result<Collations> ChooseCollations(Connection& connection, const Table& table,
                                    std::span<const KeyIndex> ranked) {
  Collations own;
  for (const KeyPart& part : table.key) {
    KS_ASSIGN(const std::string declared, connection.CollationOf(table.name, part.name));
    own.push_back(Lower(declared));
  }
  const auto may_stand_in = [](const auto& declared, const auto& indexed) {
    return declared == indexed || declared == "binary";
  };
  for (const bool unique : {true, false}) {
    std::optional<Collations> other;
    for (const KeyIndex& each : ranked) {
      if (each.index->partial || each.unique != unique) continue;
      if (CollationsOf(each) == own) return own;
      if (std::ranges::equal(own, CollationsOf(each), may_stand_in)) other = CollationsOf(each);
    }
    if (other) return *other;
  }
  return own;
}

std::string Hinted(const Table& table, const Index& index) {
  return table.unhinted_from +
         (index.name.empty() ? " NOT INDEXED" : " INDEXED BY " + Quote(index.name, '"'));
}

// SQLite refuses a statement whose index may lack some of its rows.
bool HasAllRows(Connection& connection, const Index& index, const Table& table) {
  std::vector<std::string> tests;
  tests.reserve(table.key.size());
  for (const KeyPart& part : table.key) tests.push_back(part.expression + " IS NOT NULL");
  return connection
      .Execute(Cat("SELECT 1 FROM ", Hinted(table, index), " WHERE ",
                   table.Matching(Join(tests, " AND ")), " LIMIT 0"))
      .ok();
}

}  // namespace

Result<std::vector<Index>> ReadIndexes(Connection& connection, const std::string& table) {
  constexpr const char* kIndexes = R"sql(
    SELECT list.name, list."unique", list.origin = 'pk', list.partial, part.name, part."desc", part.coll,
      (SELECT wr FROM pragma_table_list(?1))
        OR NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
    FROM pragma_index_list(?1) AS list, pragma_index_xinfo(list.name) AS part WHERE part.key
    ORDER BY list.name, part.seqno)sql";
  std::vector<Index> indexes;
  const std::array<Value, 1> name = {table};
  KS_TRY(connection.Query(kIndexes, name, [&](const Row& row) {
    if (indexes.empty() || indexes.back().name != row.text(0)) {
      indexes.push_back({.name = row.text(0),
                         .unique = row.integer(1) != 0,
                         .primary = row.integer(2) != 0,
                         .partial = row.integer(3) != 0,
                         .ends_in_primary = row.integer(7) != 0});
    }
    indexes.back().parts.push_back({row.text(4), row.integer(5) != 0, 0, Lower(row.text(6))});
  }));
  const auto add_rowid = [&](const std::string& column, bool primary) {
    indexes.push_back(
        {.parts = {{.column = column, .collation = "binary"}}, .unique = true, .primary = primary});
  };
  // A primary key that has no index is the rowid.
  KS_TRY(
      connection.Query("SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0"
                       " AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')",
                       name, [&](const Row& row) { add_rowid(row.text(0), true); }));
  // Any other rowid can still be written by name.
  KS_TRY(
      connection.Query("SELECT 1 FROM pragma_table_list(?1) WHERE NOT wr AND (NOT EXISTS"
                       " (SELECT 1 FROM pragma_table_xinfo(?1) WHERE pk > 0)"
                       " OR EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))",
                       name, [&](const Row&) { add_rowid("_rowid_", false); }));
  return indexes;
}

Status DescribeIndex(Connection& connection, Table& table) {
  KS_TRY(RequireIndexed(table.spec));
  KS_ASSIGN(table.indexes, ReadIndexes(connection, table.name));
  const std::vector<KeyIndex> ranked = RankIndexes(table.indexes, table);
  KS_ASSIGN(table.collations, ChooseCollations(connection, table, ranked));
  for (size_t i = 0; i < table.key.size(); ++i) {
    table.key[i].expression = Cat(Quote(table.key[i].name, '"'), " COLLATE ", table.collations[i]);
  }
  for (const KeyIndex& each : ranked) {
    if (CollationsOf(each) != table.collations) continue;
    if (each.index->partial && !HasAllRows(connection, *each.index, table)) continue;
    UseIndex(each, table.indexes, '"', table);
    // Without statistics, SQLite may take the index of a condition or of the primary key.
    if (!table.has_plain_key() || !table.where.empty()) table.from = Hinted(table, *each.index);
    return {};
  }
  return NoIndex(table.name, table.key, ranked,
                 CreateIndex(IndexNameFor(table.name, table.key), table.from, table.key));
}

}  // namespace keysieve::sqlite

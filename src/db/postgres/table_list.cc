#include "db/postgres/table_list.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/postgres/client.h"

namespace keysieve::postgres {
namespace {

// Of pg_class as c. The start of each name can be found in its index.
std::string MayMatch(std::span<const TablePattern> patterns) {
  std::set<std::string> tests = {"false"};
  for (const TablePattern& pattern : patterns)
    tests.insert("c.relname LIKE " + Literal(ToLike(pattern.table)));
  return Cat(" WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND (",
             Join(std::vector(tests.begin(), tests.end()), " OR "), ")");
}

}  // namespace

std::vector<TablePattern> ParsePatterns(std::span<const std::string> patterns) {
  std::vector<TablePattern> parsed;
  for (const std::string& pattern : patterns) {
    parsed.push_back(TablePattern::Parse(pattern));
    if (Lower(pattern) != pattern) parsed.push_back(TablePattern::Parse(Lower(pattern)));
  }
  return parsed;
}

std::string StampOfTables(std::span<const TablePattern> patterns) {
  if (patterns.empty()) return "''";
  return Cat("concat((SELECT sum(hashtextextended(c.relname, c.oid::int8) # c.xmin::text::int8)",
             " FROM pg_class c", MayMatch(patterns),
             "), ' ', (SELECT sum(hashtextextended(nspname, oid::int8)) FROM pg_namespace))");
}

Result<TableList> TableList::Read(Connection& connection, std::span<const TablePattern> patterns,
                                  std::optional<Duration> timeout) {
  constexpr const char* kTables = R"sql(
    SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
      above_schema.nspname, above.relname, pg_table_is_visible(above.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    LEFT JOIN pg_partition_ancestors(c.oid) ON relid <> c.oid
    LEFT JOIN pg_class above ON above.oid = relid
    LEFT JOIN pg_namespace above_schema ON above_schema.oid = above.relnamespace)sql";
  KS_ASSIGN(const Rows rows,
            connection.Select(Cat(kTables, MayMatch(patterns), " ORDER BY c.oid"), {}, timeout));
  TableList list;
  for (const auto& row : rows) {
    std::vector<Entry>& entries = list.entries_;
    if (entries.empty() || entries.back().table.schema != row[0] ||
        entries.back().table.table != row[1])
      entries.push_back({{row[0], row[1], row[2] == "t"}});
    if (!row[4].empty()) entries.back().above.push_back({row[3], row[4], row[5] == "t"});
  }
  return list;
}

std::vector<std::string> TableList::Matching(std::span<const TablePattern> patterns) const {
  std::vector<std::string> names;
  const auto matches = [patterns](const ListedTable& table) { return MatchesAny(patterns, table); };
  for (const auto& [table, above] : entries_) {
    if (!matches(table) || std::ranges::any_of(above, matches)) continue;
    names.push_back(Cat(table.schema, ".", table.table));
  }
  return names;
}

Result<std::vector<std::string>> Client::ListTables(std::span<const std::string> patterns) {
  const std::vector<TablePattern> parsed = ParsePatterns(patterns);
  KS_ASSIGN(const auto connection, Take());
  KS_ASSIGN(const TableList list, TableList::Read(*connection, parsed));
  return list.Matching(parsed);
}

}  // namespace keysieve::postgres

#include "cli/commands.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <map>

#include "base/text.h"
#include "cli/config_text.h"
#include "daemon/database_runtime.h"
#include "query/select.h"

namespace keysieve {
namespace {

using Names = std::vector<std::string>;

constexpr uint64_t kLeastEmpty = 10;

// The statements of one shape.
struct Shape {
  query::Select select;
  uint64_t calls = 0;
  uint64_t empty = 0;  // At least: the totals do not tell how the rows were spread.
  bool sampled = false;
};

struct Lookup {
  std::string table;
  Names key;
  uint64_t empty = 0;
  Names comments;
};

// Those that keysieve understands and that often find nothing, the most frequent first.
std::vector<std::pair<std::string, Shape>> OftenEmpty(std::span<const SeenStatement> seen,
                                                      query::Product product) {
  std::map<std::string, Shape> shapes;
  for (const auto& [sql, calls, rows, examined, sampled] : seen) {
    const bool is_mysql = product == query::Product::kMysql;
    const auto tokens = query::Tokenize(sql, {product, is_mysql, is_mysql});
    Result<query::Select> select = query::ParseSelect(tokens, product, nullptr);
    if (!select.ok()) continue;
    const uint64_t found = select->counts ? examined.value_or(calls) : rows;
    Shape& shape =
        shapes.try_emplace(query::ShapeOf(tokens), Shape{std::move(*select)}).first->second;
    shape.calls += calls;
    shape.empty += calls - std::min(calls, found);
    shape.sampled |= sampled;
  }
  std::vector<std::pair<std::string, Shape>> often(shapes.begin(), shapes.end());
  std::erase_if(often, [](const auto& each) {
    return each.second.empty < std::max(kLeastEmpty, each.second.calls / 10);
  });
  std::ranges::sort(often, std::greater(), [](const auto& each) { return each.second.empty; });
  return often;
}

// A whole unique index if the statement binds one, or else the most columns that start an index.
Names KeyOf(const query::Select& select, const query::TableUse& table,
            const TableOutline& outline) {
  const auto is_bound = [&](const std::string& column) {
    return std::ranges::any_of(select.where.terms, [&](const query::Term& term) {
      return term.kind == query::Term::Kind::kIn && select.IsOf(term.column, table, column);
    });
  };
  std::tuple<bool, size_t, Names> best;
  for (const Index& index : outline.indexes) {
    Names key;
    for (const Index::Part& part : index.parts) {
      if (!is_bound(part.column) || MarksDeletion(part.column)) break;
      key.push_back(part.column);
    }
    const bool unique = index.unique && key.size() == index.parts.size();
    best = std::max(best, {unique, unique ? SIZE_MAX - key.size() : key.size(), key});
  }
  return std::get<Names>(best);
}

bool IsTheServers(const query::TableUse& table) {
  const std::string schema = Lower(table.schema);
  return schema.ends_with("_schema") || schema == "mysql" || schema == "sys" ||
         schema == "pg_catalog" || table.name.starts_with("pg_");
}

// Frameworks look for a new key in their tables of sessions and cached values, and then insert it.
// A guard would have real visitors wait for a fence. The count of inserts would not tell these from
// a table of orders that is attacked, as the statistics go back to the server's start.
bool IsFilledOnMiss(const std::string& table) {
  const std::string name = Lower(table);
  const std::string last_word = name.substr(name.find_last_of("._") + 1);
  constexpr std::array kWords = {"session", "sessions", "cache", "objectcache"};
  return std::ranges::count(kWords, last_word) > 0 || name.ends_with("cache_locks");
}

// Null if no index of its tables starts with a column that it binds.
std::optional<Lookup> LookupOf(const query::Select& select, Database& database) {
  for (const query::TableUse& table : select.tables) {
    const std::string name = table.schema.empty() ? table.name : Cat(table.schema, ".", table.name);
    const Result<TableOutline> outline = database.Outline(name);
    if (!outline.ok()) std::cerr << "keysieve: " << Printable(outline.error().message) << '\n';
    const Names key = outline.ok() ? KeyOf(select, table, *outline) : Names();
    if (!key.empty()) return Lookup{name, key};
  }
  return std::nullopt;
}

std::vector<Lookup> FindLookups(std::span<const SeenStatement> seen, query::Product product,
                                Database& database) {
  std::vector<Lookup> lookups;
  for (const auto& [text, shape] : OftenEmpty(seen, product)) {
    if (std::ranges::any_of(shape.select.tables, IsTheServers)) continue;
    const std::optional<Lookup> found = LookupOf(shape.select, database);
    if (!found) {
      std::cerr << "keysieve: no indexed key in " << Printable(text) << '\n';
      continue;
    }
    auto lookup = std::ranges::find_if(lookups, [&](const Lookup& each) {
      return each.table == found->table && each.key == found->key;
    });
    if (lookup == lookups.end()) lookup = lookups.insert(lookup, *found);
    lookup->empty += shape.empty;
    lookup->comments.push_back(Cat("At least ", FormatCount(shape.empty), " of ",
                                   FormatCount(shape.calls), shape.sampled ? " sampled" : "",
                                   " calls found nothing: ", text));
  }
  std::ranges::sort(lookups, std::greater(), &Lookup::empty);
  return lookups;
}

}  // namespace

Status Discover(const ConnectOptions& options) {
  KS_ASSIGN(ConfigText config, ConfigText::For(options));
  const std::unique_ptr<Database> database = NewDatabase(config.endpoint());
  KS_ASSIGN(const auto seen, database->Workload());
  const bool is_mysql = config.endpoint().kind == DatabaseKind::kMysql;
  bool any = false;
  for (const Lookup& lookup : FindLookups(
           seen, is_mysql ? query::Product::kMysql : query::Product::kPostgres, *database)) {
    if (IsFilledOnMiss(lookup.table)) {
      std::cerr << "keysieve: left out " << Printable(lookup.table)
                << ": it seems to hold sessions or a cache, which real visitors miss; "
                   "if it does not, name it to keysieve init\n";
      continue;
    }
    const Result<Suggestion> guard = Suggest(*database, lookup.table, Join(lookup.key, ","));
    if (guard.ok()) config.AddGuard(lookup.table, *guard, lookup.comments);
    if (!guard.ok()) std::cerr << "keysieve: " << Printable(guard.error().message) << '\n';
    any |= guard.ok();
  }
  if (!any)
    return Error{
        "no lookup that a guard could cover often finds nothing; try again during an attack, or "
        "name a table to keysieve init"};
  config.Print();
  return {};
}

}  // namespace keysieve

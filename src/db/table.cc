#include "db/table.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve {

void SqlTable::SetCondition(const Condition& condition, char quote) {
  where = condition.Sql(quote);
  for (const Condition::Piece& piece : condition.pieces) {
    for (const Condition::Token& token : piece) {
      if (token.kind == Condition::Token::Kind::kColumn) where_columns.insert(token.text);
    }
  }
}

std::string SqlTable::KeyList() const {
  std::string list;
  for (const KeyPart& part : key) list += Cat(list.empty() ? "" : ", ", part.expression);
  return list;
}

std::string SqlTable::RowsAfter(std::span<const std::string> last, bool matching) const {
  std::vector<std::string> tests;
  std::vector<std::string> ordering;
  for (size_t i = 0; i < order.size(); ++i) {
    const OrderColumn& column = order[i];
    const std::string& compares = i + 1 < last.size() ? column.equals : column.after;
    tests.push_back(column.expression +
                    (i < last.size() ? Cat(" ", compares, " ", last[i]) : " IS NOT NULL"));
    ordering.push_back(column.expression + column.order);
  }
  if (!is_a_key.empty()) tests.push_back(is_a_key);
  if (matching && !where.empty()) tests.push_back(where);
  return Cat(Join(tests, " AND "), " ORDER BY ", Join(ordering, ", "));
}

std::string SqlTable::Matching(const std::string& sql) const {
  return where.empty() ? sql : Cat("(", sql, ") AND ", where);
}

size_t SqlTable::MostRows(Pick pick) const {
  constexpr size_t kRowsToSort = 16;
  return pick == Pick::kFirst ? 1 : 1 + (spec.all_rows ? spec.max_rows : kRowsToSort);
}

size_t SqlTable::MostTested() const { return 10'000 + (spec.all_rows ? spec.max_rows : 0); }

// No LIMIT counts the rows that fail a condition. So when a key has too many to test, kSome takes
// any of them, and kFirst goes on only if a match is near. The database works out each subquery
// once.
std::string SqlTable::MatchingFew(const std::string& is_key, Pick pick) const {
  if (!tests_rows) return Matching(is_key);
  const std::string rows = Cat(" FROM ", from, " WHERE ", is_key);
  if (pick == Pick::kSome) {
    return Cat(is_key, " AND (", where, " OR (SELECT 1", rows, " LIMIT 1 OFFSET ", MostTested(),
               ") = 1)");
  }
  return Cat("(SELECT 1 FROM (SELECT ", where, " AS met", rows, " LIMIT ", MostTested(),
             ") AS tested WHERE met LIMIT 1) = 1 AND ", Matching(is_key));
}

// An index that is not `ordered` would have all of a key's rows read to find the first. So a few
// are read and sorted. Only for a key that has more is the database asked to find its own way,
// which is usually along the primary key.
std::string SqlTable::RowsOfKey(std::vector<std::string> columns, const std::string& is_key,
                                Pick pick) const {
  std::string order_by;
  for (size_t i = 0; i < primary.size(); ++i) {
    columns.push_back(Cat(primary[i], " AS keysieve_", i));
    order_by += Cat(i == 0 ? " ORDER BY" : ",", " keysieve_", i);
  }
  const std::string limit = Cat(" LIMIT ", MostRows(pick));
  const bool own_way = !ordered && pick == Pick::kFirst;
  const std::string rows =
      Cat("SELECT ", Join(columns, ", "), " FROM ", own_way ? unhinted_from : from, " WHERE ",
          MatchingFew(is_key, pick));
  if (ordered || own_way) return Cat(rows, order_by, limit);
  return Cat("SELECT * FROM (", rows, limit, ") AS few", order_by, limit);
}

std::string KeyName(const std::string& table, std::span<const KeyPart> key) {
  if (key.size() == 1) return Cat(table, ".", key[0].name);
  return Cat(table, "(", Join(NamesOf(key), ", "), ")");
}

Result<ChosenColumns> ChooseColumns(std::span<const std::string> names, const TableSpec& spec,
                                    const std::string& table) {
  const auto find = [names](const std::string& wanted, const std::string& in) -> Result<size_t> {
    auto found = std::ranges::find(names, wanted);
    if (found == names.end()) found = std::ranges::find(names, Lower(wanted), Lower);
    if (found != names.end()) return static_cast<size_t>(found - names.begin());
    return Error{Cat("table ", in, " has no column ", Quote(wanted, '"'), "; its columns are ",
                     Join(names, ", "))};
  };
  ChosenColumns chosen{};
  for (const std::string& wanted : spec.key) {
    if (wanted.find(',') != std::string::npos && !find(wanted, table).ok()) {
      return Error{R"(write a key of several columns as a list, such as key = ["a", "b"])"};
    }
    KS_ASSIGN(const size_t position, find(wanted, table));
    if (std::ranges::count(chosen.key, position) > 0) {
      return Error{Cat("the key names the column ", names[position], " twice")};
    }
    chosen.key.push_back(position);
  }
  KS_ASSIGN(chosen.condition, Condition::Parse(spec.where));
  for (Condition::Piece& piece : chosen.condition.pieces) {
    for (Condition::Token& token : piece) {
      if (token.kind != Condition::Token::Kind::kColumn) continue;
      const Result<size_t> position = find(token.text, table);
      if (!position.ok()) {
        return Error{Cat("in where, ", position.error().message, "; text goes in single quotes")};
      }
      token.column = *position;
      token.text = names[*position];
    }
  }
  const auto serve = [&chosen](size_t position) {
    if (std::ranges::count(chosen.served, position) == 0) chosen.served.push_back(position);
  };
  for (const std::string& wanted : spec.columns.empty() ? spec.key : spec.columns) {
    if (wanted == "*") {
      for (size_t i = 0; i < names.size(); ++i) serve(i);
    } else if (const Result<size_t> position = find(wanted, spec.table); position.ok()) {
      serve(*position);
    } else {
      chosen.row_error = position.error().message;
      chosen.served = chosen.key;
      break;
    }
  }
  return chosen;
}

Status SetCodec(std::vector<KeyCodec> parts, SqlTable& table) {
  const KeyType uuid = table.spec.binary_keys;
  if (uuid == KeyType::kSwappedUuid && std::ranges::count(parts, uuid, &KeyCodec::type) == 0) {
    return Error{Cat(R"(uuid = "swapped" needs a binary column of 16 bytes, and )",
                     KeyName(table.spec.table, table.key), " has none")};
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    if (uuid == KeyType::kBinary || parts[i].type() != uuid) continue;
    const auto column = std::ranges::find(table.served, table.key[i].name, &Column::name);
    if (column != table.served.end()) column->kind = ValueKind::kUuid;
  }
  table.codec = KeyCodec::Of(std::move(parts));
  return {};
}

Status RequireIndexed(const TableSpec& spec) {
  if (spec.indexed) return {};
  return Error{
      Cat("indexed = false is for MySQL and MariaDB; remove it from the guard of ", spec.table)};
}

Error BadCondition(const std::string& table, const Error& cause) {
  return Error{Cat("the database does not take the where for ", table, ": ", cause.message)};
}

Error TableIsLocked(const std::string& table) {
  return {table + " is locked by another session; its guard will wait for it",
          Error::Kind::kLocked};
}

// Other guards may be waiting for their turn to scan. So it waits for a lock only as long as it
// would take to get this far again, and at least 2 s.
Status ScanPatience::After(const Error& failure, bool met_lock, TimePoint first_try,
                           TimePoint now) const {
  const Duration for_lock = std::max<Duration>(std::chrono::seconds(2), first_try - scan_began);
  if (now - first_try < (met_lock ? std::min(most, for_lock) : most)) return {};
  return met_lock ? TableIsLocked(table) : failure;
}

Error KeyHasChanged(const std::string& table, std::span<const KeyPart> key) {
  return Error{Cat(key.size() == 1 ? "column " : "a column of ", KeyName(table, key),
                   " has changed its type or collation; the guard needs a rebuild, which starts by "
                   "itself unless database.feed = \"none\"")};
}

}  // namespace keysieve

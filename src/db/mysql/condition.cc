#include "db/mysql/condition.h"

#include "base/text.h"
#include "db/mysql/cascades.h"
#include "db/mysql/names.h"

namespace keysieve::mysql {
namespace {

using Kind = Condition::Token::Kind;

Status CheckColumn(Connection& connection, const ColumnInfo& column,
                   std::span<const ForeignKey> keys) {
  using Action = ForeignKey::Action;
  if (column.generated) return UsesGeneratedColumn(column.name);
  KS_ASSIGN(const std::string name, Names(connection).FoldColumn(column.name));
  for (const ForeignKey& key : keys) {
    const bool sets = key.on_update != Action::kNone || key.on_delete == Action::kSet;
    if (!sets || std::ranges::count(key.columns, name) == 0) continue;
    return CanChangeUnlogged(
        Cat("uses ", column.name, ", which a cascade from ", key.parent.ToString(), " can set"));
  }
  return {};
}

// A TIMESTAMP is compared in the session's time zone, and the server's can be changed. So each time
// is turned into the instant that it means now.
Status PinTimes(Connection& connection, const ColumnInfo& timestamp,
                std::span<const ColumnInfo> columns, Condition::Piece& comparison) {
  for (auto& [kind, text, column] : comparison) {
    const bool is_zero =
        kind != Kind::kColumn && text.find_first_not_of("0-:. ") == std::string::npos;
    if (kind == Kind::kText && !is_zero) {
      KS_ASSIGN(const auto instant,
                connection.SelectOne(Cat("SELECT UNIX_TIMESTAMP(", Quote(text, '\''), ")")));
      // Otherwise it is outside the type's range, and so before or after all of its values.
      if (ParseNumber<double>(instant[0]).value_or(0) <= 0) continue;
      kind = Kind::kSql;
      text = Cat("FROM_UNIXTIME(", instant[0], ")");
    } else if (kind == Kind::kSql      ? text == "LIKE"
               : kind == Kind::kColumn ? columns[column].type != "timestamp"
                                       : !is_zero) {
      return CanChangeUnlogged(Cat("compares the TIMESTAMP ", timestamp.name,
                                   " in a way that depends on the server's time zone"));
    }
  }
  return {};
}

Status CheckComparison(Connection& connection, std::span<const ColumnInfo> columns,
                       Condition::Piece& comparison) {
  for (const Condition::Token& token : comparison) {
    if (token.kind != Kind::kColumn) continue;
    const ColumnInfo& column = columns[token.column];
    const bool is_null =
        comparison.size() == 3 && comparison[2].kind == Kind::kSql && comparison[2].text == "NULL";
    // The server takes it for that in a WHERE, but not in a scan's column.
    if (is_null && !column.nullable && column.IsAnyOf({"date", "datetime", "timestamp"})) {
      return Error{Cat("where asks if ", column.name,
                       " IS NULL, but it is NOT NULL; for a zero date, write ", column.name,
                       " = 0")};
    }
    if (column.type == "timestamp") return PinTimes(connection, column, columns, comparison);
  }
  return {};
}

}  // namespace

Status DescribeCondition(Connection& connection, Condition condition,
                         std::span<const ColumnInfo> columns, Table& table) {
  if (condition.pieces.empty()) return {};
  KS_ASSIGN(const auto keys, ReadForeignKeys(connection, table.name));
  for (const size_t i : condition.columns()) {
    KS_TRY(CheckColumn(connection, columns[i], keys));
    table.logged_key.watched.push_back(columns[i].position);
  }
  for (Condition::Piece& piece : condition.pieces)
    KS_TRY(CheckComparison(connection, columns, piece));
  table.SetCondition(condition, '`');
  const Status taken = connection.Query(
      Cat("SELECT 1 FROM ", table.name.Quoted(), " WHERE ", table.where, " LIMIT 0"));
  return taken.ok() ? taken : BadCondition(table.name.ToString(), taken.error());
}

}  // namespace keysieve::mysql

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
  if (!column.generated_as.empty()) return UsesGeneratedColumn(column.name);
  KS_ASSIGN(const std::string name, Names(connection).FoldColumn(column.name));
  for (const ForeignKey& key : keys) {
    const bool sets = key.on_update != Action::kNone || key.on_delete == Action::kSet;
    if (!sets || std::ranges::count(key.columns, name) == 0) continue;
    return CanChangeUnlogged(
        Cat("uses ", column.name, ", which a cascade from ", key.parent.ToString(), " can set"));
  }
  return {};
}

bool IsZeroTime(std::string_view text) {
  return text.find_first_not_of("0-:. ") == std::string::npos;
}

// A TIMESTAMP is compared in the session's time zone, and the application's sessions may be in any.
// So a time must have an offset, and is turned into the instant that it means.
Status PinTime(Connection& connection, Condition::Token& time) {
  // One that is far past the type's range is after all of its values, in every zone.
  if (time.text.find('-') == 4 && ParseNumber<int>(time.text.substr(0, 4)).value_or(0) > 2106)
    return {};
  const size_t sign = time.text.find_first_of("+-", time.text.find(':'));
  if (sign == std::string::npos) {
    return Error{Cat("in where, ", Quote(time.text, '\''),
                     " depends on the session's time zone; write it with an offset, as in "
                     "'2026-01-01 00:00+09:00'")};
  }
  std::string offset = time.text.substr(sign);
  if (offset.size() == 3) offset += ":00";
  // CONVERT_TZ() leaves alone a time that no TIMESTAMP can hold, and FROM_UNIXTIME() has none for
  // it.
  KS_ASSIGN(const auto instant,
            connection.SelectOne(
                Cat("SELECT s FROM (SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CONVERT_TZ(",
                    TextLiteral(time.text.substr(0, sign)), ", ", TextLiteral(offset),
                    ", '+00:00')) * 0.000001 AS s) t WHERE s BETWEEN 86400 AND 2147400000 UNION "
                    "ALL SELECT ''")));
  if (instant[0].empty())
    return Error{
        Cat("in where, ", Quote(time.text, '\''),
            " is not a time from 1970-01-02 to 2038-01-18; for a zero TIMESTAMP, compare with 0")};
  time = {Kind::kSql, Cat("FROM_UNIXTIME(", instant[0], ")")};
  return {};
}

Status CheckTimestamp(Connection& connection, const ColumnInfo& timestamp,
                      std::span<const ColumnInfo> columns, Condition::Piece& comparison) {
  for (Condition::Token& token : comparison) {
    const auto& [kind, text, column] = token;
    if (kind == Kind::kText && !IsZeroTime(text)) {
      KS_TRY(PinTime(connection, token));
    } else if (kind == Kind::kSql      ? text == "LIKE"
               : kind == Kind::kColumn ? columns[column].type != "timestamp"
                                       : !IsZeroTime(text)) {
      return CanChangeUnlogged(Cat("compares the TIMESTAMP ", timestamp.name,
                                   " in a way that depends on the session's time zone"));
    }
  }
  return {};
}

// What the server makes of a date such as '2026-00-00' depends on the session's sql_mode.
Status CheckDates(Connection& connection, const Condition::Piece& comparison) {
  for (const auto& [kind, text, column] : comparison) {
    if (kind == Kind::kSql && text == "LIKE") break;
    if (kind != Kind::kText || IsZeroTime(text)) continue;
    KS_ASSIGN(const auto days,
              connection.SelectOne(Cat("SELECT TO_DAYS(", TextLiteral(text), ")")));
    if (days[0].empty()) return Error{Cat("in where, ", Quote(text, '\''), " is not a date")};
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
    // The same goes for this.
    if (column.type == "json" && comparison.size() == 1) {
      return Error{Cat("where takes the JSON column ", column.name, " for true or false; write ",
                       column.name, " IS NOT NULL, or compare it")};
    }
    if (column.type == "timestamp") KS_TRY(CheckTimestamp(connection, column, columns, comparison));
    if (column.IsAnyOf({"date", "datetime", "timestamp"}))
      KS_TRY(CheckDates(connection, comparison));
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

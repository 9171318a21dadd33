#include "db/postgres/condition.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using Kind = Condition::Token::Kind;

// Arrays and ranges of them too.
bool HoldsTimes(const ColumnInfo& column) {
  const std::string_view type = Trim(column.type, "_");
  return !column.is_enum && (type.starts_with("date") || type.starts_with("time") ||
                             (type.starts_with("ts") && type.ends_with("range")));
}

bool HasZone(const ColumnInfo& column) { return column.type.find("tz") != std::string::npos; }

bool NamesAnInstant(std::string_view time) {
  return time.find_first_of("+-z", time.find(':')) != std::string_view::npos ||
         time.ends_with("utc") || time.ends_with("infinity") || time == "epoch";
}

// keysieve's sessions are in UTC, and the application's may be in any zone.
Status CheckTimes(const Condition::Piece& comparison, std::span<const ColumnInfo> columns) {
  const auto is_time = [columns](const Condition::Token& token) {
    return token.kind == Kind::kColumn && HoldsTimes(columns[token.column]);
  };
  const auto first = std::ranges::find_if(comparison, is_time);
  if (first == comparison.end()) return {};
  const bool has_zone = HasZone(columns[first->column]);
  for (const Condition::Token& token : comparison) {
    if (is_time(token) && HasZone(columns[token.column]) != has_zone) {
      return Error{Cat("where compares ", first->text, " with ", token.text,
                       ", which depends on the session's time zone; leave that part out")};
    }
    if (token.kind != Kind::kText) continue;
    const std::string time = Lower(token.text);
    // The server reads these words in a date or a time.
    for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
      if (time.find(word) == std::string::npos) continue;
      return CanChangeUnlogged(Cat("reads the clock, by ", Quote(token.text, '\'')));
    }
    if (has_zone && !NamesAnInstant(time)) {
      return Error{Cat("in where, ", Quote(token.text, '\''),
                       " depends on the session's time zone; ",
                       "write it with an offset, as in '2026-01-01 00:00+09'")};
    }
  }
  return {};
}

}  // namespace

Status DescribeCondition(Connection& connection, const Condition& condition,
                         std::span<const ColumnInfo> columns, Table& table) {
  if (condition.pieces.empty()) return {};
  for (const size_t i : condition.columns()) {
    const ColumnInfo& column = columns[i];
    if (column.generated) return UsesGeneratedColumn(column.name);
    if (column.is_enum) continue;
    if (column.type.find('.') != std::string::npos || column.type.starts_with("reg")) {
      return CanChangeUnlogged(Cat("uses ", column.name, ", whose type ", column.type,
                                   " can come to compare in another way"));
    }
  }
  for (const Condition::Piece& piece : condition.pieces) KS_TRY(CheckTimes(piece, columns));
  table.SetCondition(condition, '"');
  const Status taken = connection.ReadPage(
      Cat("SELECT FROM ", table.name, " WHERE ", table.where, " LIMIT 0"), [](Row) {});
  return taken.ok() ? taken : BadCondition(table.name, taken.error());
}

}  // namespace keysieve::postgres

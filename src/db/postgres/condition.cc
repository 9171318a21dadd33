#include "db/postgres/condition.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using Kind = Condition::Token::Kind;

// The server reads these words in a date or a time.
Status CheckForClock(const Condition::Piece& comparison, std::span<const ColumnInfo> columns) {
  const auto takes_any_text = [columns](const Condition::Token& token) {
    return token.kind != Kind::kColumn || columns[token.column].IsText() ||
           columns[token.column].is_enum;
  };
  if (std::ranges::all_of(comparison, takes_any_text)) return {};
  for (const Condition::Token& token : comparison) {
    for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
      if (token.kind != Kind::kText || Lower(token.text).find(word) == std::string::npos) continue;
      return CanChangeUnlogged(Cat("reads the clock, by ", Quote(token.text, '\'')));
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
    if (column.is_enum) {
      table.enums.insert(column.own_type_id);
    } else if (column.type.find('.') != std::string::npos || column.type.starts_with("reg")) {
      return CanChangeUnlogged(Cat("uses ", column.name, ", whose type ", column.type,
                                   " can come to compare in another way"));
    }
  }
  for (const Condition::Piece& piece : condition.pieces) KS_TRY(CheckForClock(piece, columns));
  table.where = condition.Sql('"');
  const Status taken = connection.ReadPage(
      Cat("SELECT FROM ", table.name, " WHERE ", table.where, " LIMIT 0"), [](Row) {});
  return taken.ok() ? taken : BadCondition(table.name, taken.error());
}

}  // namespace keysieve::postgres

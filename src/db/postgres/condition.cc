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

// As 01/02/2026 does.
bool DependsOnDateStyle(std::string_view time) {
  time = Trim(time, " {[(\"");
  const size_t digits = time.find_first_not_of("0123456789");
  return (digits == 1 || digits == 2) && time[digits] != ':' &&
         time.find_first_of("0123456789", digits) == digits + 1;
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
    if (DependsOnDateStyle(time)) {
      return Error{Cat("in where, ", Quote(token.text, '\''),
                       " depends on the session's DateStyle; ",
                       "write the year first, as in '2026-01-31'")};
    }
    if (has_zone && !NamesAnInstant(time)) {
      return Error{Cat("in where, ", Quote(token.text, '\''),
                       " depends on the session's time zone; ",
                       "write it with an offset, as in '2026-01-01 00:00+09'")};
    }
  }
  return {};
}

// Those that a word of a comparison stands for, first without NOT.
std::vector<std::string> OperatorsFor(const std::string& word) {
  if (word == "IN") return {"=", "<>"};
  if (word == "BETWEEN") return {">=", "<=", "<", ">"};
  if (word == "LIKE") return {"~~", "!~~"};
  if (word == "!=") return {"<>"};
  if (word.find_first_of("<=>") == 0) return {word};
  return {};
}

// Whether a session finds such an operator depends on its search path, and its function can be
// replaced.
Status CheckOperators(Connection& connection, const Condition::Piece& comparison,
                      std::span<const ColumnInfo> columns) {
  constexpr const char* kOperators = R"sql(
    SELECT o.oid::regoperator FROM pg_operator o
    WHERE oprname = ANY ($1::name[]) AND oprleft = ANY ($2::regtype[]) AND oprright = ANY ($2)
      AND NOT EXISTS (SELECT FROM pg_type WHERE oid IN (oprleft, oprright) AND typname = 'citext')
      AND NOT EXISTS (SELECT FROM pg_operator WHERE oprnamespace = 'pg_catalog'::regnamespace
        AND (oprname, oprleft, oprright) = (o.oprname, o.oprleft, o.oprright)))sql";
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const auto& [kind, text, column] : comparison) {
    if (kind == Kind::kColumn) {
      types.insert(types.end(), {columns[column].own_type_id, columns[column].type_id});
    } else if (kind == Kind::kNumber) {
      types.insert(types.end(), {"int4", "int8", "numeric"});
    } else if (kind == Kind::kSql) {
      const std::vector<std::string> its = OperatorsFor(text);
      names.insert(names.end(), its.begin(), its.end());
      if (text == "TRUE" || text == "FALSE") types.emplace_back("bool");
    }
  }
  if (names.empty()) return {};
  KS_ASSIGN(const Rows rows, connection.Select(kOperators, {ArrayOf(names), ArrayOf(types)}));
  if (rows.empty()) return {};
  return CanChangeUnlogged(Cat("may use the operator ", rows[0][0], ", which is not built in"));
}

// Off the search path, a plain operator would compare citext as text. So the comparison is spelled
// out with the operators that a session finds if it is on the path.
Condition::Piece WithCitextOperators(const Condition::Piece& comparison,
                                     std::span<const ColumnInfo> columns) {
  const auto is_citext = [columns](const Condition::Token& token) {
    return token.kind == Kind::kColumn && columns[token.column].type == "citext";
  };
  const auto citext = std::ranges::find_if(comparison, is_citext);
  if (citext == comparison.end() || comparison.size() < 3 || comparison[1].text == "IS")
    return comparison;
  const bool negated = comparison[1].text == "NOT";
  const std::string& word = comparison[negated ? 2 : 1].text;
  const std::vector<std::string> names = OperatorsFor(word);
  const Condition::Token& left = comparison[0];
  Condition::Piece spelled;
  for (const Condition::Token& right : std::span(comparison).subspan(1)) {
    if (right.kind == Kind::kSql && right.text != "TRUE" && right.text != "FALSE") continue;
    const bool is_first = spelled.empty();
    const std::string& name = word == "BETWEEN" && !is_first ? names[1] : names[0];
    // Beside a column of another type it is compared as text, unless that is LIKE's pattern.
    const bool is_own = is_citext(left)
                            ? is_citext(right) || right.kind == Kind::kText || word == "LIKE"
                            : is_citext(right) && left.kind == Kind::kText;
    const char* before = word == "IN" ? "OR" : "AND";
    if (is_first) before = negated ? "NOT (" : "(";
    const std::string& schema = columns[citext->column].type_schema;
    spelled.insert(spelled.end(),
                   {{Kind::kSql, before},
                    left,
                    {Kind::kSql, is_own ? Cat("OPERATOR(", schema, ".", name, ")") : name},
                    right});
  }
  spelled.push_back({Kind::kSql, ")"});
  return spelled;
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
  Condition spelled;
  for (const Condition::Piece& piece : condition.pieces) {
    KS_TRY(CheckTimes(piece, columns));
    KS_TRY(CheckOperators(connection, piece, columns));
    spelled.pieces.push_back(WithCitextOperators(piece, columns));
  }
  table.SetCondition(spelled, '"');
  const Status taken = connection.ReadPage(
      Cat("SELECT FROM ", table.name, " WHERE ", table.where, " LIMIT 0"), [](Row) {});
  return taken.ok() ? taken : BadCondition(table.name, taken.error());
}

}  // namespace keysieve::postgres

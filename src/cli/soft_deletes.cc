#include "cli/soft_deletes.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "base/text.h"

namespace keysieve {
namespace {

using Kind = RowSample::Value::Kind;
using Texts = std::vector<std::string>;

// Each is in lower case, without underscores.
constexpr auto kDeletionTimes =
    std::to_array<std::string_view>({"deletedat", "deletedon", "deleteddate", "deletedtime",
                                     "deletetime", "discardedat", "trashedat"});
constexpr auto kDeletionFlags =
    std::to_array<std::string_view>({"deleted", "isdeleted", "isdelete", "isdel", "delflag",
                                     "deleteflag", "deletedflag", "deletestatus"});
constexpr auto kNoes = std::to_array<std::string_view>({"false", "f", "n", "no"});

bool IsAmong(std::span<const std::string_view> names, std::string_view name) {
  std::string squeezed = Lower(name);
  std::erase(squeezed, '_');
  return std::ranges::count(names, squeezed) > 0;
}

bool IsZero(std::string_view text) { return text.find_first_not_of("0-:. ") == std::string::npos; }

// Whether it says "no", or is a time at which nothing was deleted: at one end of its type's range.
bool MeansLive(const TableOutline::Column& column, std::string_view value) {
  if (IsZero(value) || IsAmong(kNoes, value) || value.ends_with("infinity")) return true;
  if (const auto number = ParseNumber<int64_t>(value)) {
    const bool is_limit = *number == INT32_MAX || *number == UINT32_MAX || *number == INT64_MAX;
    return IsAmong(kDeletionTimes, column.name) && (*number < 0 || is_limit);
  }
  const auto year = value.find('-') == 4 ? ParseNumber<int>(value.substr(0, 4)) : std::nullopt;
  return year && (*year <= 1971 || *year >= 2099 || value.starts_with("2038-01-"));
}

// A new row is live, so it has the column's default. This gives that as a literal, if it is one.
// MySQL shows a text without its quotes, and PostgreSQL with a cast.
std::optional<std::string> DefaultOf(const TableOutline::Column& column) {
  const std::string value = column.default_value.substr(0, column.default_value.find("::"));
  const std::string lower = Lower(value);
  if (value.empty() || lower == "null" || lower.starts_with("current_") || value.ends_with(')'))
    return std::nullopt;
  if (value == "b'0'" || value == "b'1'") return value.substr(2, 1);
  const bool bare = lower == "true" || lower == "false" || ParseNumber<int64_t>(value);
  return bare || value.ends_with('\'') ? value : Quote(value, '\'');
}

bool LooksLive(const TableOutline::Column& column, const RowSample::Value& value) {
  return value.kind == Kind::kNull || MeansLive(column, value.text);
}

std::string AnyOf(const TableOutline::Column& column, const Texts& literals) {
  Texts tests;
  for (const std::string& literal : literals) tests.push_back(Cat(column.name, " = ", literal));
  if (column.nullable) tests.push_back(column.name + " IS NULL");
  return Join(tests, " OR ");
}

// The default, and the values in the rows that mean "live".
Texts LiveLiterals(const TableOutline::Column& column, const RowSample::Values& rows) {
  Texts literals;
  if (const auto given = DefaultOf(column)) literals.push_back(*given);
  for (const auto& [id, value] : rows) {
    if (value.kind == Kind::kNull || !LooksLive(column, value)) continue;
    const auto is_it = [&text = value.text](const auto& each) { return Trim(each, "'") == text; };
    if (std::ranges::any_of(literals, is_it)) continue;
    literals.push_back(value.kind == Kind::kText ? Quote(value.text, '\'') : value.text);
  }
  return literals;
}

// Live rows that are not in the sample may have a zero. These are the ways to write one.
Texts ZerosToTry(const TableOutline::Column& column, const RowSample::Values& rows,
                 bool whole_table) {
  std::set<Kind> kinds;
  for (const auto& [id, value] : rows) kinds.insert(value.kind);
  if (kinds.contains(Kind::kText)) return {};
  if (kinds.contains(Kind::kNumber)) return {"0"};
  if (kinds.contains(Kind::kBoolean)) return {"false"};
  if (whole_table && !rows.empty() && IsAmong(kDeletionTimes, column.name)) return {};
  return {"0", "false", "'0'"};
}

// The first that the database takes is the one for the column's type.
Texts ConditionsToTry(const TableOutline::Column& column, const RowSample::Values& rows,
                      bool whole_table) {
  Texts literals = LiveLiterals(column, rows);
  Texts conditions;
  if (literals.empty()) {
    for (const std::string& zero : ZerosToTry(column, rows, whole_table))
      conditions.push_back(AnyOf(column, {zero}));
  }
  conditions.push_back(AnyOf(column, literals));
  // In its strict mode, MySQL takes a zero date only as a number.
  std::ranges::replace_if(
      literals, [](const auto& each) { return each.starts_with("'0000-"); }, "0");
  conditions.push_back(AnyOf(column, literals));
  std::erase(conditions, "");
  return conditions;
}

// Whether `met` can be taken for the live rows. A value that most rows share may be their mark.
bool Fits(const TableOutline::Column& column, const RowSample::Values& rows,
          const RowSample::Values& met) {
  constexpr size_t kFewRows = 10;
  std::map<std::string_view, size_t> left_out;
  for (const auto& [id, value] : rows) {
    if (met.contains(id)) continue;
    if (LooksLive(column, value)) return false;
    if (++left_out[value.text] > std::max(rows.size() / 2, kFewRows)) return false;
  }
  return rows.empty() || !met.empty();
}

std::optional<SoftDeletes> Try(const TableOutline::Column& column, const std::string& where,
                               const RowSample& sample, const RowSample::Values& rows) {
  const Result<RowSample::Values> met = sample.Read(column.name, where);
  if (!met.ok() || !Fits(column, rows, *met)) return std::nullopt;
  return SoftDeletes{column.name, where, rows.size(), met->size(), sample.is_whole_table()};
}

}  // namespace

bool MarksDeletion(std::string_view column) {
  return IsAmong(kDeletionTimes, column) || IsAmong(kDeletionFlags, column);
}

SoftDeletes FindSoftDeletes(const TableOutline& outline, const Result<RowSample>& sample) {
  SoftDeletes unclear;
  for (const TableOutline::Column& column : outline.columns) {
    if (!MarksDeletion(column.name)) continue;
    if (unclear.column.empty()) unclear.column = column.name;
    if (!sample.ok()) break;
    const Result<RowSample::Values> rows = sample->Read(column.name, "");
    if (!rows.ok()) continue;
    for (const std::string& where : ConditionsToTry(column, *rows, sample->is_whole_table())) {
      if (auto found = Try(column, where, *sample, *rows)) return std::move(*found);
    }
  }
  return unclear;
}

std::vector<SoftDeletes> IndexConditions(const TableOutline& outline,
                                         const Result<RowSample>& sample) {
  std::vector<SoftDeletes> fitting;
  for (const TableOutline::Column& column : outline.columns) {
    if (!MarksDeletion(column.name)) continue;
    const Result<RowSample::Values> rows =
        sample.ok() ? sample->Read(column.name, "") : sample.error();
    const std::optional<std::string> given = DefaultOf(column);
    Texts conditions;
    for (const std::string& live : given ? Texts{*given} : Texts{"0", "false", "'0'"}) {
      conditions.push_back(AnyOf(column, {live}));
      if (column.nullable) conditions.push_back(Cat(column.name, " = ", live));
    }
    if (column.nullable && !given) conditions.push_back(AnyOf(column, {}));
    for (const std::string& where : conditions) {
      auto found = rows.ok() ? Try(column, where, *sample, *rows) : SoftDeletes{column.name, where};
      if (found) fitting.push_back(std::move(*found));
    }
  }
  return fitting;
}

}  // namespace keysieve

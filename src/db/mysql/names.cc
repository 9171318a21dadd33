#include "db/mysql/names.h"

#include <algorithm>

#include "base/text.h"
#include "db/mysql/table.h"

namespace keysieve::mysql {
namespace {

constexpr size_t kMaxAnswers = 16'384;

}  // namespace

Names::Names(Connection& connection)
    : Names(connection.server(),
            [&connection](const std::string& sql) { return connection.Select(sql); }) {}

Result<std::string> Names::Fold(std::string_view name, unsigned collation) {
  std::string charset = "utf8mb3";
  if (collation != kUtf8Collation && !IsAscii(name)) {
    KS_ASSIGN(charset, CharsetOf(collation));
  }
  return Convert(name, charset, server_.names_ignore_case);
}

Result<TableName> Names::Fold(const TableName& name) {
  TableName folded;
  KS_ASSIGN(folded.schema, Fold(name.schema));
  KS_ASSIGN(folded.table, Fold(name.table));
  return folded;
}

Result<std::string> Names::FoldColumn(std::string_view name) {
  return Convert(name, "utf8mb3", /*lower=*/true);
}

Result<std::string> Names::Convert(std::string_view name, std::string_view charset, bool lower) {
  if (IsAscii(name) || (!lower && charset.starts_with("utf8")))
    return lower ? Lower(name) : std::string(name);
  // The one by which the server lowers names.
  const char* collation = server_.mariadb && server_.version >= 110500 ? "utf8mb3_general1400_as_ci"
                                                                       : "utf8mb3_general_ci";
  return Remembered(Cat("SELECT ", lower ? "LOWER" : "", "(CONVERT(CONVERT(", BytesLiteral(name),
                        " USING ", Quote(charset, '`'), ") USING utf8mb3) COLLATE ", collation,
                        ")"));
}

Result<std::string> Names::CharsetOf(unsigned collation) {
  const char* table = server_.mariadb ? "COLLATION_CHARACTER_SET_APPLICABILITY" : "COLLATIONS";
  return Remembered(
      Cat("SELECT CHARACTER_SET_NAME FROM information_schema.", table, " WHERE ID = ", collation));
}

Result<std::string> Names::Remembered(const std::string& sql) {
  MutexLock lock(mutex_);
  if (const auto known = answers_.find(sql); known != answers_.end()) return known->second;
  lock.unlock();
  KS_ASSIGN(const Rows rows, ask_(sql));
  if (rows.empty()) return Error{"the server does not know a statement's charset"};
  lock.lock();
  if (answers_.size() >= kMaxAnswers) answers_.clear();
  return answers_[sql] = rows[0][0];
}

Result<TableName> ResolveTable(Connection& connection, const TableName& name) {
  if (!connection.server().names_ignore_case || IsAscii(name.ToString())) return name;
  KS_ASSIGN(const Rows rows,
            connection.Select("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES" +
                              Where(name)));
  KS_ASSIGN(const TableName kept,
            Names(connection).Fold(rows.size() == 1 ? TableName{rows[0][0], rows[0][1]} : name));
  return EqualsIgnoringCase(kept.ToString(), name.ToString()) ? name : kept;
}

Result<TableSpec> ResolveColumns(Connection& connection, TableSpec spec,
                                 const std::vector<std::string>& columns) {
  Names names(connection);
  const auto resolve = [&](std::string& wanted) -> Status {
    if (wanted == "*" || std::ranges::count(columns, wanted) > 0) return {};
    KS_ASSIGN(const std::string folded, names.FoldColumn(wanted));
    for (const std::string& column : columns) {
      KS_ASSIGN(const std::string candidate, names.FoldColumn(column));
      if (candidate == folded) wanted = column;
    }
    return {};
  };
  for (std::string& column : spec.key) KS_TRY(resolve(column));
  for (std::string& column : spec.columns) KS_TRY(resolve(column));
  return spec;
}

}  // namespace keysieve::mysql

#include "db/mysql/table_stamp.h"

#include "base/text.h"
#include "db/mysql/names.h"

namespace keysieve::mysql {
namespace {

// Tests one column of the catalog. With one plain name, the server need not list any others.
class NameTest {
 public:
  void AddName(const std::string& name) { names_.insert(TextLiteral(name)); }
  void AddPattern(const std::string& pattern) {
    HasWildcard(pattern) ? void(likes_.insert(TextLiteral(ToLike(pattern)))) : AddName(pattern);
  }

  std::string Sql(std::string_view column) const {
    const std::string list = Join(std::vector(names_.begin(), names_.end()), ", ");
    std::vector<std::string> tests;
    // Without '', MariaDB takes names that differ only in case for one, and lists only that table.
    if (!list.empty())
      tests.push_back(Cat(column, names_.size() == 1 ? " = (" : " IN ('', ", list, ")"));
    for (const std::string& like : likes_) tests.push_back(Cat(column, " LIKE ", like));
    return Cat("(", Join(tests, " OR "), ")");
  }

 private:
  std::set<std::string> names_;
  std::set<std::string> likes_;
};

uint64_t NumberOf(const std::string& text) { return ParseNumber<uint64_t>(text).value_or(0); }

}  // namespace

std::string IsAnyTable(const std::set<TableName>& names, std::span<const TablePattern> patterns) {
  NameTest schemas;
  NameTest tables;
  for (const TableName& name : names) {
    schemas.AddName(name.schema);
    tables.AddName(name.table);
  }
  for (const TablePattern& pattern : patterns) {
    schemas.AddPattern(pattern.schema);
    tables.AddPattern(pattern.table);
  }
  return Cat(schemas.Sql("TABLE_SCHEMA"), " AND ", tables.Sql("TABLE_NAME"));
}

Result<Stamps> ReadStamps(Connection& connection, const std::set<TableName>& names,
                          std::span<const TablePattern> patterns,
                          const std::optional<std::string>& executed_gtids,
                          std::optional<Duration> timeout) {
  // Purging a binlog file adds only GTIDs that were executed. A dump adds others.
  const bool has_gtids = !connection.server().mariadb;
  const std::string purged_were_executed =
      has_gtids && executed_gtids
          ? Cat("GTID_SUBSET(@@GLOBAL.gtid_purged, ", TextLiteral(*executed_gtids), ")")
          : "1";
  // The first row, which has no schema, is of the server.
  const std::string sql = Cat("SELECT '', '', UNIX_TIMESTAMP(), ", purged_were_executed, ", 0, ",
                              has_gtids ? "@@GLOBAL.gtid_executed" : "''",
                              " UNION ALL SELECT TABLE_SCHEMA, TABLE_NAME, "
                              "UNIX_TIMESTAMP(CREATE_TIME), UNIX_TIMESTAMP(UPDATE_TIME),"
                              " TABLE_ROWS, '' FROM information_schema.TABLES WHERE ",
                              IsAnyTable(names, patterns), " AND ENGINE IS NOT NULL");
  KS_ASSIGN(const Rows rows, connection.SelectUnchecked(sql, timeout));

  Stamps stamps;
  Names folder(connection);
  for (const auto& row : rows) {
    if (row[0].empty()) {
      stamps.now = NumberOf(row[2]);
      stamps.skipped_gtids = row[3] == "0";
      stamps.executed_gtids = row[5];
      continue;
    }
    KS_ASSIGN(const TableName name, folder.Fold(TableName{row[0], row[1]}));
    stamps.tables[name] = {std::max<uint64_t>(1, NumberOf(row[2])), NumberOf(row[3]),
                           static_cast<int64_t>(NumberOf(row[4])), stamps.now};
  }
  return stamps;
}

Result<std::map<TableName, RowCount>> CountFewRows(Connection& connection,
                                                   const std::vector<TableName>& names) {
  std::vector<std::string> each;
  each.reserve(names.size());
  for (const TableName& name : names)
    each.push_back(Cat("(SELECT COUNT(*) FROM (SELECT 1 FROM ", name.Quoted(), " LIMIT ",
                       kMostCountedRows, ") few)"));
  std::map<TableName, RowCount> counts;
  const Connection::Step count{
      (connection.server().mariadb ? "SET STATEMENT max_statement_time = 0.3 FOR SELECT "
                                   : "SELECT /*+ MAX_EXECUTION_TIME(300) */ ") +
          Join(each, ", "),
      [&](Row row) {
        for (size_t i = 0; i < names.size(); ++i) {
          const int64_t rows = ParseNumber<int64_t>(row[i].value_or("")).value_or(0);
          RowCount& its = counts[names[i]];
          its = {std::min(its.least, rows), std::max(its.most, rows)};
        }
        return true;
      }};
  KS_TRY(connection.Run(Isolation::kUncommitted, std::array{count, count}));
  return counts;
}

}  // namespace keysieve::mysql

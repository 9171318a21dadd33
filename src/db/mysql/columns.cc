#include "db/mysql/columns.h"

#include <mysqld_error.h>

#include "base/text.h"

namespace keysieve::mysql {

Status CheckReadable(Connection& connection, const TableName& name) {
  KS_ASSIGN(const Rows type,
            connection.Select("SELECT TABLE_TYPE FROM information_schema.TABLES" + Where(name)));
  if (type == Rows{{"VIEW"}})
    return Error{name.ToString() + " is a view; guard the table behind it"};
  Status read = connection.Query(Cat("SELECT 1 FROM ", name.Quoted(), " LIMIT 0"));
  // Grants on single columns do not allow this.
  if (read.ok()) read = connection.Select("SHOW CREATE TABLE " + name.Quoted()).status();
  if (read.ok()) return {};
  const unsigned code = connection.last_error();
  if (code == ER_NO_SUCH_TABLE || code == ER_BAD_DB_ERROR) {
    return Error{Cat("database ", name.schema, " has no table ", Quote(name.table, '"'))};
  }
  if (code != ER_TABLEACCESS_DENIED_ERROR && code != ER_DBACCESS_DENIED_ERROR) return read;
  return Error{Cat("table ", name.ToString(), " does not exist or may not be read; allow it with: ",
                   "GRANT SELECT ON ", name.Quoted(), " TO ", connection.server().account, ";")};
}

Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const TableName& name) {
  KS_ASSIGN(const Rows rows,
            connection.Select(Cat("SELECT COLUMN_NAME, ORDINAL_POSITION, DATA_TYPE, COLUMN_TYPE,"
                                  " CHARACTER_SET_NAME, COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH,"
                                  " CHARACTER_OCTET_LENGTH, GENERATION_EXPRESSION, IS_NULLABLE,"
                                  " COLUMN_DEFAULT"
                                  " FROM information_schema.COLUMNS",
                                  Where(name), " ORDER BY ORDINAL_POSITION")));
  std::vector<ColumnInfo> columns;
  for (const auto& row : rows) {
    columns.push_back({row[0], ParseNumber<size_t>(row[1]).value_or(1) - 1, row[2], row[3], row[4],
                       row[5], ParseNumber<size_t>(row[6]).value_or(0),
                       ParseNumber<size_t>(row[7]).value_or(0), !row[8].empty(), row[9] == "YES",
                       row[10]});
  }
  return columns;
}

std::string Where(const TableName& name) {
  return Cat(" WHERE TABLE_SCHEMA = ", TextLiteral(name.schema),
             " AND TABLE_NAME = ", TextLiteral(name.table));
}

}  // namespace keysieve::mysql

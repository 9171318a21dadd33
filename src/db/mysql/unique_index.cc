#include "db/mysql/unique_index.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

Result<std::string> UnusedIndexName(Connection& connection, const TableName& name,
                                    const std::string& column) {
  constexpr size_t kRoom = 60;  // Of 64 characters, with some left for a number.
  KS_ASSIGN(
      const Rows used,
      connection.Select("SELECT INDEX_NAME FROM information_schema.STATISTICS" + Where(name)));
  std::string stem = Cat(name.table, "_", column, "_key");
  if (stem.size() > kRoom) stem = "unique_key";
  for (int number = 1;; ++number) {
    const std::string index = number == 1 ? stem : Cat(stem, number);
    const auto is_it = [&](const auto& row) { return EqualsIgnoringCase(row[0], index); };
    if (std::ranges::none_of(used, is_it)) return Quote(index, '`');
  }
}

// How many bytes of a column InnoDB can put in a B-tree.
Result<size_t> MostIndexBytes(Connection& connection, const TableName& name) {
  KS_ASSIGN(
      const auto row,
      connection.SelectOne("SELECT ROW_FORMAT, @@innodb_page_size FROM information_schema.TABLES" +
                           Where(name)));
  if (row[0] == "Compact" || row[0] == "Redundant") return size_t{767};
  return std::min<size_t>(3072, ParseNumber<size_t>(row[1]).value_or(16384) * 3 / 16);
}

// The column as SHOW CREATE TABLE has it, with another length. MODIFY drops what is not repeated.
Result<std::string> WithLength(Connection& connection, const TableName& name,
                               const std::string& column, size_t length) {
  KS_ASSIGN(const auto created, connection.SelectOne("SHOW CREATE TABLE " + name.Quoted()));
  const std::string start = Quote(column, '`') + " ";
  for (std::string_view line : Split(created.at(1), '\n')) {
    line = Trim(line, " ,");
    if (!line.starts_with(start)) continue;
    const size_t open = line.find('(', start.size());
    const size_t close = line.find(')', start.size());
    if (close != std::string_view::npos)
      return Cat(line.substr(0, open + 1), length, line.substr(close));
  }
  return Cat(start, "VARCHAR(", length, ")");
}

// The SQL that gives the column an index, with the words that lead up to it.
Result<std::string> Advice(Connection& connection, const TableName& name,
                           const std::string& column) {
  KS_ASSIGN(const std::string index, UnusedIndexName(connection, name, column));
  KS_ASSIGN(const size_t most_bytes, MostIndexBytes(connection, name));
  KS_ASSIGN(const auto lengths,
            connection.SelectOne(Cat("SELECT CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH FROM "
                                     "information_schema.COLUMNS",
                                     Where(name), " AND COLUMN_NAME = ", TextLiteral(column))));
  const size_t characters = ParseNumber<size_t>(lengths[0]).value_or(0);
  const size_t bytes = ParseNumber<size_t>(lengths[1]).value_or(0);
  const std::string of_column = Cat(" (", Quote(column, '`'), ");");
  if (bytes <= most_bytes) {
    return Cat("; make one with: CREATE UNIQUE INDEX ", index, " ON ", name.Quoted(), of_column);
  }
  // MariaDB would make a hashed index, which no SELECT uses, and MySQL none.
  const size_t length = most_bytes * characters / bytes;
  KS_ASSIGN(const std::string shorter, WithLength(connection, name, column, length));
  return Cat(" that a read can use, and is too long for one; if no value has more than ", length,
             " characters, make one with: ALTER TABLE ", name.Quoted(), " MODIFY ", shorter,
             ", ADD UNIQUE INDEX ", index, " USING BTREE", of_column);
}

}  // namespace

Result<Rows> UniqueColumns(Connection& connection, const TableName& name) {
  // Under system versioning each unique index ends in row_end, which all current rows share.
  const std::string mariadb = Cat(
      "IGNORED = 'NO' AND COLUMN_NAME NOT IN (SELECT COLUMN_NAME FROM information_schema.COLUMNS",
      Where(name), " AND GENERATION_EXPRESSION = 'ROW END')");
  return connection.Select(
      Cat("SELECT INDEX_NAME, MIN(COLUMN_NAME) FROM information_schema.STATISTICS", Where(name),
          " AND NON_UNIQUE = 0 AND INDEX_TYPE = 'BTREE' AND ",
          connection.server().mariadb ? mariadb : "IS_VISIBLE = 'YES'",
          " GROUP BY INDEX_NAME HAVING COUNT(*) = 1 AND COUNT(SUB_PART) = 0"
          " ORDER BY INDEX_NAME != 'PRIMARY', INDEX_NAME"));
}

Result<std::string> FindUniqueIndex(Connection& connection, const TableName& name,
                                    const std::string& column) {
  KS_ASSIGN(const Rows unique, UniqueColumns(connection, name));
  const auto index = std::ranges::find(unique, column, [](const auto& row) { return row[1]; });
  if (index != unique.end()) return (*index)[0];
  KS_ASSIGN(const std::string advice, Advice(connection, name, column));
  return Error{Cat("column ", name.table, ".", column, " has no unique index of its own", advice)};
}

}  // namespace keysieve::mysql

#include "db/mysql/catalog.h"

#include <mysqld_error.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "db/mysql/names.h"
#include "db/table.h"

namespace keysieve::mysql {
namespace {

using Entries = std::map<TableName, CatalogEntry>;  // By folded names.

Error IsAView(const TableName& name) {
  return Error{name.ToString() + " is a view; guard the table behind it"};
}

Error WhyUnreadable(Connection& connection, const TableName& name, Error error) {
  const unsigned code = connection.last_error();
  if (connection.ran_out_of_time()) return TableIsLocked(name.ToString());
  const auto type =
      connection.Select("SELECT TABLE_TYPE FROM information_schema.TABLES" + Where(name));
  if (type.ok() && *type == Rows{{"VIEW"}}) return IsAView(name);
  if (code == ER_NO_SUCH_TABLE || code == ER_BAD_DB_ERROR)
    return Error{Cat("database ", name.schema, " has no table ", Quote(name.table, '"'))};
  if (code != ER_TABLEACCESS_DENIED_ERROR && code != ER_DBACCESS_DENIED_ERROR) return error;
  return Error{Cat("table ", name.ToString(), " does not exist or may not be read; allow it with: ",
                   "GRANT SELECT ON ", name.Quoted(), " TO ", connection.server().account, ";")};
}

// The first statement waits for the table's lock. Grants on single columns do not allow the second.
Result<CatalogEntry> Open(Connection& connection, const TableName& written) {
  KS_ASSIGN(const TableName name, ResolveTable(connection, written));
  Rows shown;
  const Status read = connection.Run(
      Isolation::kCommitted,
      std::array{Connection::Step{Cat("SELECT 1 FROM ", name.Quoted(), " LIMIT 0")},
                 Connection::Step{"SHOW CREATE TABLE " + name.Quoted(), KeepIn(shown)}});
  if (!read.ok()) return WhyUnreadable(connection, name, read.error());
  if (shown.empty()) return Error{"the server does not show the table " + name.ToString()};
  return CatalogEntry{.name = name, .definition = shown[0].at(1)};
}

size_t SizeOf(const std::string& text) { return ParseNumber<size_t>(text).value_or(0); }

void TakeKind(std::span<const std::string> row, CatalogEntry& entry) {
  entry.engine = row[0];
  entry.type = row[1];
}

void TakeColumn(std::span<const std::string> row, CatalogEntry& entry) {
  entry.columns.push_back({row[0], ParseNumber<size_t>(row[1]).value_or(1) - 1, row[2], row[3],
                           row[4], row[5], SizeOf(row[6]), SizeOf(row[7]), row[8], row[9] == "YES",
                           row[10]});
}

void TakeIndexPart(std::span<const std::string> row, CatalogEntry& entry) {
  // Under system versioning each unique index ends in row_end, which all current rows share.
  const auto column = std::ranges::find(entry.columns, row[2], &ColumnInfo::name);
  if (column != entry.columns.end() && column->generated_as == "ROW END") return;
  std::vector<Index>& indexes = entry.indexes;
  if (indexes.empty() || indexes.back().name != row[0]) {
    indexes.push_back({.name = row[0],
                       .unique = row[1] == "0",
                       .primary = row[0] == "PRIMARY",
                       .ends_in_primary = true});
  }
  indexes.back().parts.push_back({row[2], row[3] == "D", SizeOf(row[4])});
}

// Fills in all but what Open() has.
Status List(Connection& connection, Entries& entries) {
  std::set<TableName> names;
  for (const auto& [folded, entry] : entries) names.insert(entry.name);
  KS_ASSIGN(const Stamps stamps, ReadStamps(connection, names));
  for (auto& [folded, entry] : entries) entry.stamp = stamps.Of(folded);

  Names folder(connection);
  const auto read = [&, wanted = IsAnyTable(names)](std::string_view from, std::string_view rest,
                                                    const auto& take) -> Status {
    KS_ASSIGN(const Rows rows, connection.Select(Cat("SELECT TABLE_SCHEMA, TABLE_NAME, ", from,
                                                     " WHERE ", wanted, rest)));
    for (const auto& row : rows) {
      KS_ASSIGN(const TableName folded, folder.Fold(TableName{row[0], row[1]}));
      if (entries.contains(folded)) take(std::span(row).subspan(2), entries[folded]);
    }
    return {};
  };
  KS_TRY(read("ENGINE, TABLE_TYPE FROM information_schema.TABLES", "", TakeKind));
  KS_TRY(read(
      "COLUMN_NAME, ORDINAL_POSITION, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, COLLATION_NAME,"
      " CHARACTER_MAXIMUM_LENGTH, CHARACTER_OCTET_LENGTH, GENERATION_EXPRESSION, IS_NULLABLE,"
      " COLUMN_DEFAULT FROM information_schema.COLUMNS",
      " ORDER BY ORDINAL_POSITION", TakeColumn));
  const ServerInfo& server = connection.server();
  return read(
      "INDEX_NAME, NON_UNIQUE, COLUMN_NAME, COLLATION, SUB_PART FROM information_schema.STATISTICS",
      Cat(" AND INDEX_TYPE = 'BTREE' AND ",
          server.mariadb   ? "IGNORED = 'NO'"
          : server.is_57() ? "TRUE"
                           : "IS_VISIBLE = 'YES'",
          " ORDER BY INDEX_NAME != 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX"),
      TakeIndexPart);
}

Status Complete(Connection& connection, std::span<Result<CatalogEntry>> opened) {
  Names folder(connection);
  Entries entries;
  std::vector<std::pair<Result<CatalogEntry>*, TableName>> places;
  for (Result<CatalogEntry>& entry : opened) {
    if (!entry.ok()) continue;
    KS_ASSIGN(const TableName folded, folder.Fold(entry->name));
    entries.emplace(folded, *entry);
    places.emplace_back(&entry, folded);
  }
  if (!entries.empty()) KS_TRY(List(connection, entries));
  for (const auto& [place, folded] : places) {
    const TableName name = (*place)->name;
    CatalogEntry& entry = ** place = entries[folded];
    entry.name = name;
    if (entry.type == "VIEW") *place = IsAView(name);
  }
  return {};
}

}  // namespace

Error LockedOr(const Connection& connection, const TableName& name, Error error) {
  return connection.ran_out_of_time() ? TableIsLocked(name.ToString()) : std::move(error);
}

std::vector<Result<CatalogEntry>> ReadCatalog(Connection& connection,
                                              std::span<const TableName> names) {
  std::vector<Result<CatalogEntry>> entries;
  entries.reserve(names.size());
  for (const TableName& name : names) entries.push_back(Open(connection, name));
  if (names.size() > 1 && Complete(connection, entries).ok()) return entries;
  // One table that is locked must not fail the others.
  for (Result<CatalogEntry>& entry : entries) {
    const Status completed = Complete(connection, {&entry, 1});
    if (!completed.ok()) entry = LockedOr(connection, entry->name, completed.error());
  }
  return entries;
}

}  // namespace keysieve::mysql

#include "db/mysql/indexes.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

const ColumnInfo* Find(std::span<const ColumnInfo> columns, const std::string& name) {
  const auto found = std::ranges::find(columns, name, &ColumnInfo::name);
  return found == columns.end() ? nullptr : &*found;
}

Result<std::string> UnusedIndexName(Connection& connection, const Table& table) {
  constexpr size_t kRoom = 60;  // Of 64 characters, with some left for a number.
  KS_ASSIGN(const Rows used,
            connection.Select("SELECT INDEX_NAME FROM information_schema.STATISTICS" +
                              Where(table.name)));
  std::string stem = IndexNameFor(table.name.table, table.key);
  if (stem.size() > kRoom) stem = "lookup_key";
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

// Columns that are too long for an index get a prefix.
Result<std::string> Advice(Connection& connection, std::span<const ColumnInfo> columns,
                           const Table& table) {
  KS_ASSIGN(const std::string index, UnusedIndexName(connection, table));
  KS_ASSIGN(const size_t most_bytes, MostIndexBytes(connection, table.name));
  size_t bytes = 0;
  for (const KeyPart& part : table.key)
    bytes += std::max<size_t>(Find(columns, part.name)->max_bytes, 16);
  const size_t prefix = std::min<size_t>(191, most_bytes / table.key.size() / 4);
  std::vector<std::string> parts;
  for (const KeyPart& part : table.key) {
    const ColumnInfo& column = *Find(columns, part.name);
    const bool cut = column.IsLob() || (bytes > most_bytes && column.max_length > prefix);
    parts.push_back(cut ? Cat(part.expression, "(", std::min(prefix, column.max_bytes / 4), ")")
                        : part.expression);
  }
  return Cat("CREATE INDEX ", index, " ON ", table.name.Quoted(), " (", Join(parts, ", "), ");");
}

std::string Hinted(const Table& table, const std::string& index) {
  return Cat(table.name.Quoted(), " FORCE INDEX (", Quote(index, '`'), ")");
}

// A prefix index holds no whole keys and gives no order, so a scan reads the rows themselves.
Status ScanByPrimaryKey(std::span<const Index> indexes, std::span<const ColumnInfo> columns,
                        Table& table) {
  const auto gives_order = [&](const Index::Part& part) {
    const ColumnInfo* column = Find(columns, part.column);
    return part.prefix == 0 && column != nullptr &&
           (column->IsInteger() ||
            column->IsAnyOf({"char", "varchar", "binary", "varbinary", "uuid", "decimal", "date",
                             "datetime", "timestamp"}));
  };
  if (PrimaryColumns(indexes).empty() || !std::ranges::all_of(indexes[0].parts, gives_order)) {
    return Error{
        Cat(KeyName(table.name.ToString(), table.key),
            table.spec.indexed ? " has an index of only the start of each value" : " has no index",
            ", so a scan must go by a primary key of whole numbers, texts or times; add one, or "
            "an index of the whole values")};
  }
  const Index& primary = indexes[0];
  table.order_columns.clear();
  table.scan_from = Hinted(table, primary.name);
  table.order.clear();
  for (size_t i = 0; i < primary.parts.size(); ++i) {
    table.order.push_back({Quote(primary.parts[i].column, '`'), table.key.size() + i});
    if (IsAgainstFirst(primary, i)) table.order.back().Reverse();
    // A row that gets another primary key could slip past the scan.
    table.order_columns.push_back(*Find(columns, primary.parts[i].column));
    table.logged_key.watched.push_back(table.order_columns.back().position);
  }
  return {};
}

}  // namespace

Status DescribeIndex(Connection& connection, const CatalogEntry& entry, Table& table) {
  const std::vector<ColumnInfo>& columns = entry.columns;
  const std::vector<Index>& indexes = entry.indexes;
  if (!table.spec.indexed) {
    table.unique = false;
    table.from = table.name.Quoted();
    return ScanByPrimaryKey(indexes, columns, table);
  }
  const std::vector<KeyIndex> ranked = RankIndexes(indexes, table);
  if (ranked.empty()) {
    KS_ASSIGN(const std::string advice, Advice(connection, columns, table));
    return NoIndex(table.name.table, table.key, {},
                   advice + " (a guard for checks and the gate alone can have indexed = false)");
  }
  const KeyIndex& chosen = ranked[0];
  UseIndex(chosen, indexes, '`', table);
  // Without the hint, a long IN list can become a scan of the table.
  table.from = Hinted(table, chosen.index->name);
  table.unhinted_from = table.name.Quoted();
  for (size_t i = 0; i < chosen.key_parts.size(); ++i) {
    table.parts[chosen.key_parts[i]].prefix = chosen.index->parts[i].prefix;
  }
  for (const OrderColumn& each : table.order)
    table.order_columns.push_back(*Find(columns, table.key[each.selected].name));
  if (!chosen.whole) KS_TRY(ScanByPrimaryKey(indexes, columns, table));
  // A copy of a float or a TIMESTAMP may not equal it, as in the hour that summer time repeats.
  table.finds_by_primary =
      !table.primary.empty() && std::ranges::all_of(indexes[0].parts, [&](const auto& part) {
        const ColumnInfo* column = Find(columns, part.column);
        return column != nullptr &&
               (column->IsInteger() ||
                column->IsAnyOf({"char", "varchar", "binary", "varbinary", "date", "datetime"}));
      });
  return {};
}

}  // namespace keysieve::mysql

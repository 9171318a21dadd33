#include "db/mysql/followable.h"

#include <algorithm>

#include "base/text.h"
#include "db/mysql/cascades.h"
#include "db/mysql/names.h"

namespace keysieve::mysql {
namespace {

std::string WhyColumnsHideKeys(std::span<const ColumnInfo> columns, const Table& table) {
  std::string drop_transaction_ids;
  for (const ColumnInfo& column : columns) {
    const std::string& name = column.name;
    const std::string& type = column.full_type;
    const std::string& expression = column.generated_as;
    if (std::ranges::count(table.key, name, &KeyPart::name) > 0 && !expression.empty())
      return "its key is a generated column";
    if (type.find(") /* mariadb-5.3") != std::string::npos) {
      return Cat(
          "column ", name, " is in an old format whose size is not logged; upgrade it with: ",
          "SET GLOBAL mysql56_temporal_format = ON; ALTER TABLE ", table.name.Quoted(), " FORCE;");
    }
    if (type.starts_with("bigint") && (expression == "ROW START" || expression == "ROW END"))
      drop_transaction_ids += Cat("DROP COLUMN ", Quote(name, '`'), ", ");
  }
  if (drop_transaction_ids.empty()) return "";
  return Cat(
      "it is versioned by transaction ids, so its writes are logged as statements; keep it by "
      "database.feed = \"none\", or lose its history and version it by time with: "
      "SET STATEMENT system_versioning_alter_history = KEEP FOR ALTER TABLE ",
      table.name.Quoted(), " ", drop_transaction_ids,
      "DROP PERIOD FOR SYSTEM_TIME, DROP SYSTEM VERSIONING; ALTER TABLE ", table.name.Quoted(),
      " ADD SYSTEM VERSIONING;");
}

Result<std::string> WhyUnfollowable(Connection& connection, const CatalogEntry& entry,
                                    const Table& table, const std::vector<ForeignKey>& keys) {
  if (entry.engine != "InnoDB") {
    return Cat("it uses the engine ", entry.engine, "; change that with: ALTER TABLE ",
               table.name.Quoted(), " ENGINE = InnoDB;");
  }
  // Under system versioning a delete is logged as an update, and history as inserts. Each names
  // its key, and takes nothing from the filter.
  if (entry.type != "BASE TABLE" && entry.type != "SYSTEM VERSIONED")
    return Cat("it is a ", entry.type);
  const auto why_it_cascades = [&](const std::string& name) -> Result<std::string> {
    KS_ASSIGN(const std::string column, Names(connection).FoldColumn(name));
    for (const ForeignKey& key : keys) {
      if (key.on_update != ForeignKey::Action::kCascade) continue;
      if (std::ranges::count(key.columns, column) == 0) continue;
      return Cat("its column ", name, " follows ", key.parent.ToString(),
                 " by ON UPDATE CASCADE, which is not logged; make that ON UPDATE RESTRICT");
    }
    return "";
  };
  std::set<std::string> needed;
  for (const KeyPart& part : table.key) needed.insert(part.name);
  for (const ColumnInfo& column : table.order_columns) needed.insert(column.name);
  for (const std::string& name : needed) {
    KS_ASSIGN(std::string why, why_it_cascades(name));
    if (!why.empty()) return why;
  }
  return WhyColumnsHideKeys(entry.columns, table);
}

}  // namespace

Status DescribeForFeed(Connection& connection, const CatalogEntry& entry, Table& table) {
  KS_ASSIGN(const auto keys, ForeignKeysIn(connection, entry.definition, table.name));
  KS_ASSIGN(table.ancestors, FindAncestors(connection, keys));
  KS_ASSIGN(const std::string why, WhyUnfollowable(connection, entry, table, keys));
  if (!why.empty()) table.unfollowable = Cat("cannot follow ", table.name.ToString(), ": ", why);
  return {};
}

}  // namespace keysieve::mysql

#include "db/mysql/followable.h"

#include <algorithm>

#include "base/text.h"
#include "db/mysql/cascades.h"
#include "db/mysql/names.h"

namespace keysieve::mysql {
namespace {

Result<std::string> WhyColumnsHideKeys(Connection& connection, const Table& table) {
  KS_ASSIGN(const Rows columns,
            connection.Select("SELECT COLUMN_NAME, COLUMN_TYPE, GENERATION_EXPRESSION"
                              " FROM information_schema.COLUMNS" +
                              Where(table.name)));
  std::string drop_transaction_ids;
  for (const auto& column : columns) {
    const std::string& name = column[0];
    const std::string& type = column[1];
    if (std::ranges::count(table.key, name, &KeyPart::name) > 0 && !column[2].empty())
      return "its key is a generated column";
    if (type.find(") /* mariadb-5.3") != std::string::npos) {
      return Cat(
          "column ", name, " is in an old format whose size is not logged; upgrade it with: ",
          "SET GLOBAL mysql56_temporal_format = ON; ALTER TABLE ", table.name.Quoted(), " FORCE;");
    }
    if (type.starts_with("bigint") && (column[2] == "ROW START" || column[2] == "ROW END"))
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

Result<std::string> WhyUnfollowable(Connection& connection, const Table& table,
                                    const std::vector<ForeignKey>& keys) {
  KS_ASSIGN(const auto kind,
            connection.SelectOne("SELECT ENGINE, TABLE_TYPE FROM information_schema.TABLES" +
                                 Where(table.name)));
  if (kind[0] != "InnoDB") {
    return Cat("it uses the engine ", kind[0], "; change that with: ALTER TABLE ",
               table.name.Quoted(), " ENGINE = InnoDB;");
  }
  // Under system versioning a delete is logged as an update, and history as inserts. Each names
  // its key, and takes nothing from the filter.
  if (kind[1] != "BASE TABLE" && kind[1] != "SYSTEM VERSIONED") return Cat("it is a ", kind[1]);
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
  return WhyColumnsHideKeys(connection, table);
}

}  // namespace

Status DescribeForFeed(Connection& connection, Table& table) {
  KS_ASSIGN(const auto keys, ReadForeignKeys(connection, table.name));
  KS_ASSIGN(table.ancestors, FindAncestors(connection, keys));
  KS_ASSIGN(const std::string why, WhyUnfollowable(connection, table, keys));
  if (!why.empty()) table.unfollowable = Cat("cannot follow ", table.name.ToString(), ": ", why);
  return {};
}

}  // namespace keysieve::mysql

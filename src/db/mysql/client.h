#pragma once

#include "base/counter.h"
#include "db/connector.h"
#include "db/mysql/role.h"
#include "db/mysql/table.h"

namespace keysieve::mysql {

// What the sources and the feed of one MySQL or MariaDB server share. SqlDatabase owns it.
struct Client : Connector<Connection> {
  // With allow_replica, several servers may be fit, and any of them will do.
  explicit Client(Endpoint endpoint)
      : Connector(std::move(endpoint), /*votes=*/1, /*takes_any_server=*/false) {}

  // `table` is NAME or SCHEMA.NAME.
  Result<TableName> NameOf(const std::string& table) const;
  Result<std::vector<std::string>> ListTables(std::span<const std::string> patterns);
  Result<Table> Describe(const TableSpec& spec);
  std::vector<Result<Table>> DescribeMany(std::span<const TableSpec> specs);
  std::shared_ptr<Source> NewSource(const Table& table);
  // Follows the binlog on a thread of its own, over one dump for all tables.
  std::unique_ptr<ChangeFeed> NewFeed();

  Collations collations;
  Counter scanned_keys;
};

// For the daemon. MySQL 5.7 and later, or MariaDB 10.11 and later.
std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint);

}  // namespace keysieve::mysql

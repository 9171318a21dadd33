#pragma once

#include "db/mysql/connection.h"
#include "db/mysql/table.h"
#include "db/pool.h"

namespace keysieve::mysql {

// What the sources and the feed of one database share.
struct Client {
  explicit Client(Endpoint endpoint) : connector(std::move(endpoint)) {}

  // A connection for work that may take much longer than a read.
  Result<std::unique_ptr<Connection>> ConnectPatiently();
  Result<TableName> NameOf(const std::string& table) const {
    return ResolveName(table, connector.endpoint().name);
  }
  Result<Table> Describe(const TableSpec& spec);

  Connector connector;
  Pool<Connection> pool{[this] { return connector.Connect(); }};
  Collations collations;
  std::atomic<bool> demoted{false};  // Set by the feed while the server is no longer the primary.
};

std::shared_ptr<Source> NewSource(Client& client, Table table);

}  // namespace keysieve::mysql

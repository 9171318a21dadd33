#pragma once

#include "db/pool.h"
#include "db/postgres/in_doubt.h"
#include "db/postgres/table.h"

namespace keysieve::postgres {

// What the sources and the feed of one database share.
struct Client {
  explicit Client(Endpoint endpoint) : connector(std::move(endpoint)) {}

  Connector<Connection> connector;
  Pool<Connection> pool{[this] { return connector.Connect(); }};
  InDoubt in_doubt;
};

std::shared_ptr<Source> NewSource(Client& client, Table table);

}  // namespace keysieve::postgres

#pragma once

#include "base/counter.h"
#include "db/connector.h"
#include "db/postgres/invisible_commits.h"
#include "db/postgres/table.h"

namespace keysieve::postgres {

// What the sources and the feed of one PostgreSQL database share. SqlDatabase owns it.
struct Client : Connector<Connection> {
  explicit Client(const Endpoint& endpoint)
      : Connector(endpoint, /*votes=*/3, /*takes_any_server=*/endpoint.allow_replica) {}

  Result<std::vector<std::string>> ListTables(std::span<const std::string> patterns);
  Result<Table> Describe(const TableSpec& spec);
  // `followed` says that a feed on the table's server reports its changes.
  std::shared_ptr<Source> NewSource(const Table& table, bool followed = false);
  // Streams on a thread of its own, through one temporary slot for all tables. It cannot resume, so
  // every break is a gap.
  std::unique_ptr<ChangeFeed> NewFeed();

  InvisibleCommits invisible;
  Counter scanned_keys;
};

// For the daemon. PostgreSQL 15 or later.
std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint);

}  // namespace keysieve::postgres

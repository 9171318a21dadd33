#pragma once

#include "base/counter.h"
#include "db/endpoint.h"
#include "db/sqlite/connections.h"
#include "db/sqlite/table.h"

namespace keysieve::sqlite {

// What the sources and the feed of one SQLite file share. SqlDatabase owns it.
struct Client : Connections {
  // Finds where the change log ends, inside a transaction.
  using LogEnd = LogPosition (*)(Connection&);

  explicit Client(Endpoint endpoint)
      : Connections(endpoint.name, endpoint.timeout),
        path(std::move(endpoint.name)),
        timeout(endpoint.timeout) {}

  Result<std::vector<std::string>> ListTables(std::span<const std::string> patterns);
  Result<Table> Describe(const TableSpec& spec);
  std::shared_ptr<Source> NewSource(const Table& table, LogEnd log_end = nullptr);
  // Reads the log that the triggers write.
  std::unique_ptr<ChangeFeed> NewFeed();

  const std::string path;
  const Duration timeout;
  Counter scanned_keys;
};

// For the daemon. The file must exist. `timeout` bounds each wait for a lock.
std::unique_ptr<Database> NewDatabase(std::string path, Duration timeout);

}  // namespace keysieve::sqlite

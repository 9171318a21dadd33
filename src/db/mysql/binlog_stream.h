#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/binlog_decoder.h"
#include "db/mysql/connection.h"

// What the feed, a replay and the checks ask a server about its binlog.
namespace keysieve::mysql {

// The end of a server's binlog.
struct BinlogHead {
  BinlogPosition position;
  std::string do_schemas;  // With commas between them.
  std::string ignore_schemas;

  bool Logs(const std::string& schema) const;
};

Result<BinlogHead> ReadHead(Connection& connection, std::optional<Duration> timeout = {});

// How many RESET statements the server has run.
Result<std::string> CountResets(Connection& connection, std::optional<Duration> timeout = {});

// Where a server stands in replication.
struct Role {
  // Why its binlog cannot vouch for an absent row. Empty if it can.
  std::string unfit;
  bool behind = false;  // It may lack commits that have returned elsewhere.
  // Changes whenever MariaDB applies a replicated write that it does not log.
  std::string unlogged_position;
  bool could_hide_writes = false;  // MySQL would apply such writes without a trace.
};

Result<Role> ReadRole(Connection& connection, const Endpoint& endpoint,
                      std::optional<Duration> timeout = {});

// Starts a dump and reads its first event, which is where the server refuses one.
Result<std::string_view> OpenDump(Connection& connection, const BinlogPosition& from,
                                  Duration heartbeat);

// Adds what is wrong with the server's settings and our grants, for following tables of `schemas`.
Status CheckBinlog(Connection& connection, const Endpoint& endpoint,
                   const std::vector<std::string>& schemas, Findings& findings);

}  // namespace keysieve::mysql

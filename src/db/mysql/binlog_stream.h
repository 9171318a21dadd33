#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/binlog_decoder.h"
#include "db/mysql/connector.h"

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

// Fails if the server is read-only and so, as far as we can tell, not where the commits are made.
Status CheckPrimary(Connection& connection, const Endpoint& endpoint,
                    std::optional<Duration> timeout = {});

// Starts a dump and reads its first event, which is where the server refuses one.
Result<std::string_view> OpenDump(Connection& connection, const BinlogPosition& from,
                                  Duration heartbeat);

// What is wrong with the server's settings and our grants, for following tables of `schemas`.
Findings CheckBinlog(Connector& connector, const std::vector<std::string>& schemas);

}  // namespace keysieve::mysql

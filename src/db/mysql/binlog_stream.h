#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/binlog_decoder.h"
#include "db/mysql/connection.h"
#include "db/mysql/names.h"
#include "db/mysql/table.h"

// What the feed, a replay and the checks ask a server about its binlog.
namespace keysieve::mysql {

// The end of a server's binlog.
struct BinlogHead {
  BinlogPosition position;
  std::string do_schemas;  // With commas between them.
  std::string ignore_schemas;

  // Fails, with the fix, if those lists keep the schema out of the binlog.
  Status CheckLogs(const std::string& schema, const ServerInfo& server, Names& names) const;
  // The same for the table, and for those whose changes cascade to it.
  Status CheckLogs(const Table& table, const ServerInfo& server, Names& names) const;
};

Result<BinlogHead> ReadHead(Connection& connection);
// Its two halves, for a caller that sends more in the same round trip.
const char* HeadStatement(const Connection& connection);
Result<BinlogHead> ParseHead(const Rows& rows);

// Whether the last statement failed for want of a global privilege.
bool WasDenied(const Connection& connection);
Error NeedsClientGrant(const Connection& connection);

// Starts a dump and reads its first event, which is where the server refuses one.
Result<std::string_view> OpenDump(Connection& connection, const BinlogPosition& from,
                                  Duration heartbeat);

// Adds what is wrong with the server's settings and our grants, for following tables of `schemas`.
Status CheckBinlog(Connection& connection, const Endpoint& endpoint,
                   const std::vector<std::string>& schemas, Findings& findings);

}  // namespace keysieve::mysql

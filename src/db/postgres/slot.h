#pragma once

#include <set>
#include <stop_token>

#include "db/connector.h"
#include "db/database.h"
#include "db/postgres/connection.h"

// The temporary replication slot that the feed streams from. It ends with its connection.
namespace keysieve::postgres {

// Adds what is wrong with the server's settings and our role, for streaming.
Status CheckStreaming(Connection& connection, Findings& findings);

// Fails if this value of synchronous_standby_names matches our stream.
Status CheckStandbyNames(std::string_view names);

struct Slot {
  std::unique_ptr<Connection> connection;
  std::string name;
  uint64_t start = 0;  // It has the commits after this position, and earlier ones are visible.
  // The publication's marks, from before the slot was made. A transaction that was open when a
  // table was published does not stream its earlier writes, and only making a slot waits for those.
  std::set<std::string> published;
};

// Gives a slot that has only its connection, if the server has room for both. MakeSlot() does the
// rest, and for that waits until all transactions that are writing now have ended.
Result<Slot> ConnectForSlot(Connector<Connection>& connector);
Status MakeSlot(Connector<Connection>& connector, Slot& slot, const std::stop_token& stop);

// Has the server send the commits after `from`, which is not before the slot's start.
Status StartStream(Slot& slot, uint64_t from);

// From the form 16/B374D848.
std::optional<uint64_t> ParseLsn(std::string_view text);

}  // namespace keysieve::postgres

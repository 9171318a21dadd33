#pragma once

#include <functional>

#include "db/database.h"
#include "db/postgres/connection.h"
#include "db/postgres/pgoutput.h"

// The temporary replication slot that the feed streams from. It ends with its connection.
namespace keysieve::postgres {

// Adds what is wrong with the server's settings and our role, for streaming.
Status CheckStreaming(Connection& connection, Findings& findings);

// Fails if this value of synchronous_standby_names matches our stream.
Status CheckStandbyNames(std::string_view names);

// Makes the slot and starts its stream. That waits until all transactions that are writing now have
// ended. Returns where the stream starts.
Result<uint64_t> StartStream(Connection& replication, Duration silence);

// Decodes the stream, and tells the server how far it may discard its WAL, until either fails or
// nothing has come for `silence`. Calls `moved` whenever the decoder's position has.
Error ReadStream(Connection& replication, PgoutputDecoder& decoder, Duration silence,
                 const std::function<void()>& moved);

// From the form 16/B374D848.
std::optional<uint64_t> ParseLsn(std::string_view text);

}  // namespace keysieve::postgres

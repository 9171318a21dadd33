#pragma once

#include <map>

#include "redis/options.h"
#include "redis/wire.h"

namespace keysieve::redis {

// The primary for each range of slots, by the range's last slot.
using Topology = std::map<uint16_t, Address>;

Topology OneServer(Address address);

// What to ask a sentinel or a cluster's node, and how to read the answer of the one at `asked`.
Command TopologyQuestion(const Options& options);
Result<Topology> ParseTopology(const Options& options, const Address& asked, const Reply& reply);

// Where a MOVED or ASK error from `asked` points.
std::optional<Address> RedirectOf(std::string_view error, const Address& asked);

}  // namespace keysieve::redis

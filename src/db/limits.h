#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/result.h"

// How much of a database server keysieve may take.
namespace keysieve {

// What a new connection is for.
enum class Need {
  kSpare,   // A read that could wait for another of the node's connections.
  kBasic,   // The feed, a fence, a scan, or the first connection for reads.
  kStream,  // PostgreSQL's walsender, with its slot.
};

// Something that a server has only so many of.
struct Limit {
  // `reserved` of them are for superusers. A fifth of the rest is left to the application.
  static Limit OnConnections(std::string name, int most, int used, int reserved = 0);
  // The limit of an account or a database. The application may share either.
  static Limit OnSessions(std::string name, int most, int used);
  // Two are left to standbys and backups.
  static Limit OnStreams(std::string name, int most, int used);

  std::string name;
  int most = 0;
  int used = 0;  // By all clients, with the connection that asked.
  int left_to_others = 0;
  bool counts_connections = false;
  bool counts_streams = false;
};

using Limits = std::vector<Limit>;

// Fails, with the limit and the fix, unless what is in use and `more` are within keysieve's share.
Status RequireRoom(std::span<const Limit> limits, Need need, int more);

// What a node holds while it is idle.
struct NodeCost {
  int connections = 0;
  int streams = 0;
};

struct NodeRoom {
  int nodes = 0;
  std::string text;  // That number, the limit that sets it, and the cost.
};

// How many more nodes fit, once the connection that asked has closed. `limits` is not empty.
NodeRoom RoomForNodes(std::span<const Limit> limits, NodeCost cost);

}  // namespace keysieve

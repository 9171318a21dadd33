#pragma once

#include <functional>
#include <sstream>

#include "attack/http_client.h"
#include "cli/commands.h"

// Runs an admin command on one daemon, or on each node of a fleet.
namespace keysieve {

// Whole lines, for standard output and standard error.
struct NodeOutput {
  std::ostringstream results;
  std::ostringstream warnings;
};

using NodeCommand = std::function<Status(HttpClient&, NodeOutput&)>;

enum class Pace { kAtOnce, kInTurn };

// Prints each node's output in order, under its name. A failure does not stop the rest, and the
// error names all that failed.
Status OnEachNode(const Daemons& daemons, Pace pace, const NodeCommand& command);

}  // namespace keysieve

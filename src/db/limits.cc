#include "db/limits.h"

#include <algorithm>
#include <climits>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr int kStreamsLeft = 2;

// Spare connections stop this far short of keysieve's share. That leaves room for other nodes'
// feeds and scans, and for the one connection that each node may be trying at the same moment.
int SpareMargin(const Limit& limit) { return std::min(limit.most / 5, 32); }

std::string Counted(int count, std::string_view noun) {
  return Cat(count, " ", noun, count == 1 ? "" : "s");
}

// It leaves out how many are in use, so that the log does not repeat it whenever that changes.
Error NoRoom(const Limit& limit, int left) {
  const std::string leaves =
      Cat("keysieve leaves the last ", left, " of ", limit.name, " (", limit.most, ") to ");
  if (limit.counts_connections) {
    return Error{Cat("the server has no room for another connection: ", leaves,
                     "the application; raise that limit, or run fewer nodes")};
  }
  return Error{Cat("the server has no room for another feed: ", leaves,
                   "standbys and backups; run: ALTER SYSTEM SET ", limit.name, " = ",
                   limit.most + 10, "; on each standby and then here, and restart them")};
}

}  // namespace

Limit Limit::OnConnections(std::string name, int most, int used, int reserved) {
  return {std::move(name), most, used, reserved + (most - reserved + 4) / 5, true, false};
}

// Rounded down, as a small limit is meant for keysieve alone.
Limit Limit::OnSessions(std::string name, int most, int used) {
  return {std::move(name), most, used, most / 5, true, true};
}

Limit Limit::OnStreams(std::string name, int most, int used) {
  return {std::move(name), most, used, kStreamsLeft, false, true};
}

Status RequireRoom(std::span<const Limit> limits, Need need, int more) {
  for (const Limit& limit : limits) {
    if (!(need == Need::kStream ? limit.counts_streams : limit.counts_connections)) continue;
    const int left = limit.left_to_others + (need == Need::kSpare ? SpareMargin(limit) : 0);
    if (limit.used + more > limit.most - left) return NoRoom(limit, left);
  }
  return {};
}

NodeRoom RoomForNodes(std::span<const Limit> limits, NodeCost cost) {
  int nodes = INT_MAX;
  const Limit* tightest = limits.data();
  for (const Limit& limit : limits) {
    const int each = (limit.counts_connections ? cost.connections : 0) +
                     (limit.counts_streams ? cost.streams : 0);
    if (each == 0) continue;
    // The connection that asked stands for the one that a scan needs.
    const int fit = std::max(0, limit.most - limit.left_to_others - limit.used) / each;
    if (fit >= nodes) continue;
    nodes = fit;
    tightest = &limit;
  }
  return {nodes,
          Cat("the server has room for ", Counted(nodes, "more node"), ": ", tightest->name, " is ",
              tightest->most, ", with ", tightest->used, " in use and ", tightest->left_to_others,
              " left to others; an idle node holds ", Counted(cost.connections, "connection"),
              cost.streams == 0 ? "" : ", a walsender and a slot")};
}

}  // namespace keysieve

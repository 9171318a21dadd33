#include "redis/topology.h"

#include "base/text.h"

namespace keysieve::redis {
namespace {

// A node that does not know its own address leaves the host out.
Address NodeAt(std::string_view host, int64_t port, const Address& asked) {
  return {host.empty() ? asked.host : std::string(host), static_cast<uint16_t>(port)};
}

}  // namespace

Topology OneServer(Address address) { return {{UINT16_MAX, std::move(address)}}; }

Command TopologyQuestion(const Options& options) {
  if (options.mode == Mode::kCluster) return {"CLUSTER", "SLOTS"};
  return {"SENTINEL", "get-master-addr-by-name", options.master};
}

Result<Topology> ParseTopology(const Options& options, const Address& asked, const Reply& reply) {
  if (reply.kind == Reply::Kind::kError) return Error{reply.text + "; check redis.mode"};
  if (options.mode == Mode::kSentinel) {
    const auto port = ParseNumber<uint16_t>(reply[1].text);
    if (!port)
      return Error{Cat("it knows no master named ", options.master, "; check redis.master")};
    return OneServer(NodeAt(reply[0].text, *port, asked));
  }
  Topology topology;
  for (const Reply& range : reply.elements) {
    topology[static_cast<uint16_t>(range[1].integer)] =
        NodeAt(range[2][0].text, range[2][1].integer, asked);
  }
  if (topology.empty()) return Error{"its cluster has no slots assigned"};
  return topology;
}

std::optional<Address> RedirectOf(std::string_view error, const Address& asked) {
  if (!error.starts_with("MOVED ") && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view target = error.substr(error.rfind(' ') + 1);
  const size_t colon = target.rfind(':');
  const auto port = ParseNumber<uint16_t>(target.substr(colon + 1));
  if (colon == std::string_view::npos || !port) return std::nullopt;
  return NodeAt(target.substr(0, colon), *port, asked);
}

}  // namespace keysieve::redis

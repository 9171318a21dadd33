#pragma once

#include <map>
#include <memory>

#include "redis/link.h"
#include "redis/options.h"

namespace keysieve::redis {

// The primary for each range of slots, by the range's last slot.
using Topology = std::map<uint16_t, Address>;

// Sends each command to the primary that has its key: a lone server, the one that the sentinels
// name, or a cluster's. It connects in the background. Thread-safe.
class Client {
 public:
  static Result<std::unique_ptr<Client>> Start(const Options& options);
  ~Client();

  // Calls `done` on the client's thread, within a few timeouts. An error reply is an Error.
  void Send(std::string_view key, const Command& command, Callback done);
  // The same, but waits. Not for the client's own thread.
  Result<Reply> Call(std::string_view key, const Command& command);

 private:
  struct Request {
    uint16_t slot;
    std::string wire;
    Callback done;
    int redirects = 0;
  };

  Client(Options options, std::unique_ptr<Dialer> dialer);

  // All below is for the dialer's thread.
  void Route(const std::shared_ptr<Request>& request);
  void SendTo(const Address& address, const std::shared_ptr<Request>& request);
  Link& LinkTo(const Address& address, bool sentinel = false);
  void AskForTopology(size_t attempts_left);
  void StopWaiting();
  void Tick();

  const Options options_;
  const std::unique_ptr<Dialer> dialer_;
  std::map<Address, std::unique_ptr<Link>> links_;
  Topology topology_;
  Error no_topology_{"no node of redis.nodes has answered"};
  std::vector<Address> informants_;  // The first is asked until it fails.
  bool asking_ = false;
  TimePoint ask_at_;
  // Requests wait for the first topology, though only until then.
  TimePoint wait_until_;
  std::vector<std::shared_ptr<Request>> waiting_;
};

}  // namespace keysieve::redis

#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <unordered_set>

#include "base/executor.h"
#include "net/server.h"

namespace keysieve {

class Connection;

// What the loops of a server share.
struct ServerState {
  const ServerOptions options;
  std::atomic<size_t> connections{0};
  std::atomic<size_t> unfinished_bytes{0};  // Of requests that are still arriving.
  std::atomic<bool> stopping{false};
};

// One thread's event loop. Apart from Post(), only that thread uses it.
struct Loop final : Executor {
  explicit Loop(ServerState& shared) : server(shared) {}
  void Post(std::function<void()> task) override { boost::asio::post(io, std::move(task)); }

  ServerState& server;
  std::unordered_set<Connection*> open;  // Declared before `io`, whose handlers own connections.
  boost::asio::io_context io{1};
};

}  // namespace keysieve

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "db/endpoint.h"
#include "db/limits.h"

namespace keysieve {

// A result's current row, as text. Its values last until the next row. NULL is empty.
using Row = std::span<const std::optional<std::string_view>>;
// A whole result, with NULL as "".
using Rows = std::vector<std::vector<std::string>>;

// Visits each row of a result, and appends it to `rows`.
std::function<bool(Row)> KeepIn(Rows& rows);

// One run of one server, for as long as HomeServer keeps to it. Its connections share this.
struct Home {
  std::string instance;
  std::string identity;
  std::atomic<bool> left{false};
  std::atomic<bool> behind_proxy{false};  // One that could send each statement elsewhere.
};

// The socket of a connection to a database server, and whether it is still good. MySQL's and
// PostgreSQL's connections extend it. For one thread at a time, but for Interrupt().
class ServerConnection {
 public:
  ServerConnection(const ServerConnection&) = delete;
  virtual ~ServerConnection();

  // The server's limits, and how much of each is in use. Empty if they do not bear on us.
  virtual Result<Limits> ReadLimits() = 0;

  // Makes the current and later calls fail.
  void Interrupt() const;
  // False once it has failed or been closed, or a newer connection has reached another server.
  bool reusable() const;
  bool broken() const { return broken_; }
  void SetHome(std::shared_ptr<Home> home);
  const std::shared_ptr<Home>& home() const { return home_; }
  // Differs between servers.
  const std::string& identity() const { return identity_; }
  // This also tells a server from its clones and from its earlier runs.
  const std::string& instance() const { return instance_; }

 protected:
  ServerConnection(std::string_view product, const Endpoint& endpoint, Duration timeout);

  // Keeps a duplicate of the client library's socket, which stays ours when the library closes its
  // own. Sets errno if it fails.
  bool KeepSocket(int socket);
  // Whether one of poll()'s `events` came in time.
  static bool Await(int socket, short events, Duration timeout);

  const std::string name_;  // "MySQL at host:port", for errors.
  const Duration timeout_;
  std::string identity_;
  std::string instance_;
  std::shared_ptr<Home> home_;
  int socket_ = -1;
  bool broken_ = false;
  bool behind_proxy_ = false;
};

}  // namespace keysieve

#pragma once

#include "base/back_off.h"
#include "db/pool.h"
#include "db/postgres/connection.h"

namespace keysieve::postgres {

// Opens and pools the connections of a database's sources and feed, and keeps them all on one
// server even if a balancer sends some elsewhere: it drops those, and connects again.
//
// That server is the primary that most new connections reach. When that becomes another one, as
// after a restart or a failover, all older connections stop being reusable. Only an address that
// leads to no primary gives connections to a standby. After a failure, connecting fails at once for
// a growing while, so that a server in trouble is not stormed. Thread-safe.
class PrimaryConnector : public Pool<Connection> {
 public:
  explicit PrimaryConnector(Endpoint endpoint);

  Result<std::unique_ptr<Connection>> Connect() { return Reach(endpoint_.timeout, false); }
  // For work that may take much longer than a read.
  Result<std::unique_ptr<Connection>> ConnectPatiently() { return Reach(patience(), false); }
  Result<std::unique_ptr<Connection>> ConnectForReplication() {
    return Reach(endpoint_.timeout, true);
  }

  // Whether any server will do. That is so with allow_replica, until a feed calls NeedPrimary().
  bool takes_any_server() const { return takes_any_server_; }
  void NeedPrimary();

  const Endpoint& endpoint() const { return endpoint_; }
  Duration patience() const { return 30 * endpoint_.timeout; }

 private:
  Result<std::unique_ptr<Connection>> Reach(Duration timeout, bool replication);
  bool Admit(const Connection& connection, bool last_resort) REQUIRES(mutex_);
  void RetireAll() REQUIRES(mutex_);

  const Endpoint endpoint_;
  std::atomic<bool> takes_any_server_;

  Mutex mutex_;
  Error last_error_ GUARDED_BY(mutex_);
  BackOff back_off_ GUARDED_BY(mutex_){std::chrono::milliseconds(25), std::chrono::seconds(1)};
  TimePoint retry_at_ GUARDED_BY(mutex_) = TimePoint::min();
  std::string server_ GUARDED_BY(mutex_);
  int lead_ GUARDED_BY(mutex_) = 0;         // Connections to it, less those to other primaries.
  int needed_lead_ GUARDED_BY(mutex_) = 0;  // Before it is first used; 0 from then on.
  bool met_rival_ GUARDED_BY(mutex_) = false;
  bool warned_ GUARDED_BY(mutex_) = false;
  std::shared_ptr<std::atomic<bool>> retired_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::postgres

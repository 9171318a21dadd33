#pragma once

#include "base/back_off.h"
#include "base/mutex.h"
#include "db/server_connection.h"

namespace keysieve {

// Keeps the connections of a database's sources and feed on one server, the home, however many the
// address leads to. A connection that lands elsewhere is closed and made again. The home is a
// primary, unless the address leads to none. It moves when the address has stopped leading to it,
// or when it is no primary any more and another is. Thread-safe.
//
// Nothing read on one server is trusted beside another's log:
//   1. The home moves. The old one's connections retire, so no later fence passes on them.
//   2. Until the feed follows the new home, its reads cache nothing.
//   3. The feed connects again, finds another home, and reports a gap. That drops the caches, and
//      any scan that is under way.
class HomeServer {
 public:
  const Endpoint& endpoint() const { return endpoint_; }
  // For work that may take much longer than a read.
  Duration patience() const { return 30 * endpoint_.timeout; }

  // A feed that outlasts its connections calls the first before it connects, and the second once it
  // has accepted a server.
  void ExpectFeed();
  void FeedFollows(const ServerConnection& connection);
  // Also true if there is no such feed.
  bool IsFollowed(const ServerConnection& connection) const;

  // The instance() of the server whose log the feed follows. Empty if there is none.
  std::string followed_instance() const;

  // Whether each connection stays wherever it lands.
  bool takes_any_server() const;
  void KeepToOneServer();

  std::atomic<bool> demoted{false};  // Set by the feed while the server is no longer the primary.

 protected:
  // A primary becomes the home once it has had `votes` more new connections than its rivals.
  HomeServer(Endpoint endpoint, int votes, bool takes_any_server);

  struct Dialer {
    std::function<Result<ServerConnection*>()> open;  // Which closes the one before.
    std::function<std::string()> why_unfit;           // To be followed. Empty for a primary.
  };
  // Succeeds once the last connection opened is at home. After a failure that `backs_off`, it fails
  // at once for a growing while, so that a server in trouble is not stormed.
  Status Reach(const Dialer& dialer, bool backs_off);

 private:
  Status Search(const Dialer& dialer);
  bool IsAtHome(const ServerConnection& connection) const REQUIRES(mutex_);
  void Admit(ServerConnection& connection) REQUIRES(mutex_);
  bool ShouldMoveTo(const ServerConnection& connection, bool fit) REQUIRES(mutex_);
  void MoveTo(const ServerConnection& connection, bool fit) REQUIRES(mutex_);

  const Endpoint endpoint_;
  const int votes_;
  mutable Mutex mutex_;
  std::shared_ptr<Home> home_ GUARDED_BY(mutex_);  // Without an instance, it stands for any server.
  std::shared_ptr<Home> followed_ GUARDED_BY(mutex_);
  bool has_feed_ GUARDED_BY(mutex_) = false;
  bool home_is_fit_ GUARDED_BY(mutex_);
  // Connections in a row that have landed elsewhere, and on servers that no feed could follow.
  int64_t misses_ GUARDED_BY(mutex_) = 0;
  int64_t unfit_misses_ GUARDED_BY(mutex_) = 0;
  std::string candidate_ GUARDED_BY(mutex_);
  int lead_ GUARDED_BY(mutex_) = 0;
  bool contested_ GUARDED_BY(mutex_) = false;
  bool met_rival_ GUARDED_BY(mutex_) = false;
  bool warned_ GUARDED_BY(mutex_) = false;
  Error last_error_ GUARDED_BY(mutex_);
  BackOff back_off_ GUARDED_BY(mutex_){std::chrono::milliseconds(25), std::chrono::seconds(1)};
  // After max_connect_errors such handshakes, MySQL blocks our address, which the application may
  // share.
  BackOff after_bad_certificate_ GUARDED_BY(mutex_){std::chrono::seconds(1), std::chrono::hours(1)};
  TimePoint retry_at_ GUARDED_BY(mutex_) = TimePoint::min();
};

}  // namespace keysieve

#pragma once

#include <future>
#include <thread>

#include "db/mysql/link.h"

namespace keysieve::mysql {

// A second way for a fence to pass, when the usual one is late.
//
// A server writes a transaction to its binlog at the commit. For a large one that takes seconds, in
// which it does not say where the log ends, or names a place that it does not send yet. But no
// commit returns before dumps may read it. So:
//   1. The fence begins.
//   2. A new connection checks that the server is still fit, and its log the same.
//   3. It starts a dump at the place that the feed has reached.
//   4. The server sends a heartbeat and no event, so no commit that returned before step 1 lies
//      past that place.
// The feed's own heartbeats prove nothing, since they may have been sent before step 1.
//
// Only the thread that fences calls this. Probes run on another, so that it never waits for one.
class BinlogProbe {
 public:
  explicit BinlogProbe(Client& client) : client_(client) {}

  // Whether a probe has lately passed a fence where the feed still is.
  bool StallGoesOn(Link& link);
  // Whether the feed has had every commit that returned before `since`. If that is not known, it
  // may start a probe, whose result a later call with the same arguments gives.
  bool Vouches(const std::shared_ptr<Link>& link, TimePoint since);

 private:
  Applied Look(Link& link, TimePoint now);

  Client& client_;
  BinlogPosition seen_;
  TimePoint seen_since_;
  TimePoint vouched_at_ = TimePoint::min();
  TimePoint started_at_ = TimePoint::min();
  TimePoint next_start_ = TimePoint::min();
  std::future<Status> result_;
  std::jthread thread_;
};

}  // namespace keysieve::mysql

#pragma once

#include <vector>

#include "gate/visit.h"
#include "net/session.h"

namespace keysieve {

// Hurries the visits of one connection whose fence is late, and ends them before their gateway
// would time out: it would take keysieve for down, and let a whole flood pass. It must be owned by
// a shared_ptr, and end before its peer does.
class VisitDeadlines : public std::enable_shared_from_this<VisitDeadlines> {
 public:
  explicit VisitDeadlines(Peer& peer) : peer_(peer) {}

  void Watch(std::shared_ptr<Visit> visit, std::optional<Duration> gateway_timeout);

 private:
  struct Waiting {
    std::shared_ptr<Visit> visit;
    TimePoint since;
    Duration limit;
  };

  void Look();
  void LookLater();

  Peer& peer_;
  std::vector<Waiting> waiting_;
  bool will_look_ = false;
};

}  // namespace keysieve

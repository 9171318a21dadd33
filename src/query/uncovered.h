#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/counter.h"
#include "base/mutex.h"

namespace keysieve::query {

// The statements that clients asked about and that no guard covers, for the status. Clients ask
// only in a flood, so these are what is being attacked. It keeps the latest 100. Thread-safe.
class Uncovered {
 public:
  struct Statement {
    std::string shape;
    std::string reason;
    uint64_t requests = 0;
    WallTime last_asked;
  };

  void Note(const std::string& shape, const std::string& reason, WallTime now);
  // For when the guards have changed.
  void Forget();
  // Those of the last hour, the most asked first.
  std::vector<Statement> List(WallTime now) const;

  Counter requests;

 private:
  mutable Mutex mutex_;
  std::map<std::pair<std::string, std::string>, Statement> statements_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::query

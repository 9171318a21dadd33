#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"

namespace keysieve {

struct Service;
class Guard;

// Keys by how they were answered, as the status page tells them apart. "failed" is a read that
// failed or a row that cannot be served, and is not counted under "database" or "cache" too.
inline constexpr std::array<std::string_view, 9> kFateNames = {
    "filter", "null-cache", "cache", "redis", "database", "passed", "malformed", "shed", "failed"};
std::vector<uint64_t> FatesOf(Guard& guard);

// What each guard and database did in each second of the last ten minutes, for the status page. The
// daemon calls Record() once a second. Thread-safe.
class History {
 public:
  void Record(const Service& service, TimePoint now);

  // The seconds that ended later than `after`. Times are in milliseconds since 1970, and never go
  // back, whatever is done to the clock.
  std::string Json(int64_t after) const;

  const WallTime started_at = SystemClock().WallNow();

 private:
  struct Second {
    int64_t end;
    std::string json;
  };

  struct Totals {
    WallTime since;  // A guard that a reload has replaced counts from zero again.
    std::vector<uint64_t> counts;
  };

  int64_t WallMilliseconds(TimePoint time) const;

  const TimePoint start_ = SystemClock().Now();

  mutable Mutex mutex_;
  std::deque<Second> seconds_ GUARDED_BY(mutex_);
  // At the last Record().
  TimePoint recorded_at_ GUARDED_BY(mutex_) = start_;
  std::map<std::pair<std::string_view, std::string>, Totals> totals_
      GUARDED_BY(mutex_);  // By series and name.
};

}  // namespace keysieve

#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <map>
#include <vector>

#include "base/clock.h"

namespace keysieve {

// An event loop's tasks that wait for a time. Those of the same few milliseconds share one timer,
// so that each request of a flood can have a deadline. For the loop's thread only.
class LaterTasks {
 public:
  explicit LaterTasks(boost::asio::io_context& io) : timer_(io) {}

  void Add(Duration delay, std::function<void()> task);

 private:
  void AwaitFirst();

  boost::asio::steady_timer timer_;
  std::map<TimePoint, std::vector<std::function<void()>>> by_time_;
};

}  // namespace keysieve

#pragma once

#include <functional>

namespace keysieve {

// Runs tasks one at a time. An event loop is one.
class Executor {
 public:
  virtual ~Executor() = default;
  // Thread-safe. Never runs `task` before returning.
  virtual void Post(std::function<void()> task) = 0;
};

}  // namespace keysieve

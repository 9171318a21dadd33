#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.h"

namespace keysieve {

// The store in which nodes share rows, which is Redis. SharedRows calls it. It may lose any write,
// or bring back an old one. No call blocks. Thread-safe.
class SharedCache {
 public:
  virtual ~SharedCache() = default;

  // Calls `done` once, from any thread and within a bounded time. A failure is a miss.
  virtual void Get(const std::string& name,
                   std::function<void(std::optional<std::string>)> done) = 0;
  virtual void Put(const std::string& name, std::string value, Duration ttl) = 0;
  virtual void Erase(const std::string& name) = 0;
};

}  // namespace keysieve

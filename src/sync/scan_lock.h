#pragma once

#include <memory>
#include <stop_token>
#include <string>

namespace keysieve {

// Lets nodes take turns to scan a table. It only spares the database: nothing goes wrong if two
// scan at once. Thread-safe.
class ScanLock {
 public:
  // The turn ends when this is destroyed.
  using Turn = std::shared_ptr<void>;

  virtual ~ScanLock() = default;

  // Returns when it is our turn, when that cannot be found out, or once a stop is requested.
  virtual Turn Await(const std::string& table, const std::stop_token& stop) = 0;
};

}  // namespace keysieve

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace keysieve {

// Lets nodes take turns to scan a table. It only spares the database: nothing goes wrong if two
// scan at once. Thread-safe.
class ScanLock {
 public:
  // The turn ends when this is destroyed.
  using Turn = std::shared_ptr<void>;

  static constexpr auto kRetryAfter = std::chrono::milliseconds(75);

  virtual ~ScanLock() = default;

  // Empty if another scan has the turn. If that cannot be found out, the turn is ours.
  virtual std::optional<Turn> TryTake(const std::string& table) = 0;
};

}  // namespace keysieve

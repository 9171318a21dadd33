#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "keysieve/result.h"

namespace keysieve {

// The daemon's guard inside your process: a filter, a null cache and a row cache before a table
// that you read. It has no change log to follow, so you must Announce() each write.
//
// Keys are up to 4 KiB, and are compared as bytes: normalise them as your table does. Thread-safe.
// It has threads of its own, so it does not survive fork(): start it in each worker.
class TableGuard {
 public:
  // These are called from the guard's threads, several at once, and must not wait for ever.
  struct Table {
    // The rows of those keys that exist, by key. It must see every write that has been announced.
    std::function<Result<std::map<std::string, std::string>>(std::span<const std::string> keys)>
        load;
    // Calls `visit` with every key, from any threads. A build does this twice: to count, and to
    // fill.
    std::function<Status(const std::function<void(std::string_view key)>& visit)> scan;
  };

  struct Options {
    double false_positive_rate = 0.01;
    uint64_t cache_bytes = 256 << 20;
    std::chrono::milliseconds ttl = std::chrono::hours(1);
    std::chrono::milliseconds null_ttl = std::chrono::minutes(5);
    // Keys that wait for a load share one. A key that has waited for a second is unavailable.
    int concurrent_loads = 8;
    int loads_per_second = 5000;
  };

  struct Answer {
    enum class Outcome { kFound, kAbsent, kUnavailable };

    Outcome outcome;
    std::string text;  // The row, or why it is unavailable.
  };

  // Returns once the first filter is built. It is rebuilt when it fills up, and daily at 03:00.
  static Result<TableGuard> Start(Table table, const Options& options);

  TableGuard(TableGuard&&) noexcept;
  TableGuard& operator=(TableGuard&&) noexcept;
  ~TableGuard();

  // Never "absent" for a row that was there at a build or has been announced.
  Answer Get(std::string_view key) const;

  // Call it after the commit of each insert, update and delete.
  Status Announce(std::string_view key);

  // Scans again, for rows that were not announced. The old filter serves until this returns.
  Status Rebuild();

 private:
  struct Parts;
  explicit TableGuard(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace keysieve

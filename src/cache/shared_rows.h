#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "cache/flight.h"
#include "cache/ledger.h"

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

// One guard's rows in the shared cache. Nothing there is ever invalidated. Instead each entry names
// the log position at which it was read, and whoever gets it asks its own ledger whether the key
// has changed since. So a slow fill, a lost write or a failover can cost a read, but cannot bring
// back an old row. Thread-safe.
class SharedRows : public std::enable_shared_from_this<SharedRows> {
 public:
  // `read_table` gets the flights whose rows are not there.
  SharedRows(SharedCache& cache, const Clock& clock, Duration ttl,
             std::function<void(Flights)> read_table)
      : cache_(cache), clock_(clock), ttl_(ttl), read_table_(std::move(read_table)) {}

  // It must get each change before the memory caches do.
  Ledger& ledger() { return ledger_; }

  // Completes the flights whose rows are there. They must have one source.
  void Read(Flights flights);
  void Evict(const RowSource& source, const Change& change);

 private:
  bool Complete(Flight& flight, const std::string& name, std::string_view entry) const;
  void Share(const std::string& name, const LogPosition& read_at, std::string_view row) const;

  SharedCache& cache_;
  const Clock& clock_;
  const Duration ttl_;
  const std::function<void(Flights)> read_table_;
  Ledger ledger_;
};

}  // namespace keysieve

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cache/shared_rows.h"
#include "guard/budget.h"
#include "guard/source.h"

namespace keysieve {

// One table, and the budget that its reads go through.
struct BudgetedTable {
  std::shared_ptr<Source> source;
  Budget* budget;
};

class Guard;

// Stands between a guard and its table, or its shards. Thread-safe.
class Router {
 public:
  virtual ~Router() = default;

  // The guard that owns it calls this first.
  virtual void Bind(Guard& guard) = 0;
  // Gets the flights completed, from the tables that may hold their keys.
  virtual void Read(Flights flights) = 0;
  // These keys may have rows that no log has reported. It is told before the filter is.
  virtual void OnUnlogged(std::span<const Change> /*changes*/) {}
  // Drops the key's rows from the shared cache.
  virtual void Evict(const Change& change) = 0;
  // Of two that have one key, a lookup prefers the earlier.
  virtual std::vector<BudgetedTable> tables() = 0;
};

// For one table. src/shard has the other kind.
std::unique_ptr<Router> NewTableRouter();

// The way to one database's rows through `cache`. Null if that is null, or rows are not cached.
std::shared_ptr<SharedRows> NewSharedRows(SharedCache* cache, const Clock& clock, Duration ttl,
                                          Budget& budget);

}  // namespace keysieve

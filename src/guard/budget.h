#pragma once

#include <condition_variable>
#include <deque>
#include <stop_token>

#include "base/counter.h"
#include "base/mutex.h"
#include "cache/flight.h"

namespace keysieve {

struct BudgetOptions {
  int connections = 8;
  double reads_per_second = 5000;               // Statements, not keys.
  Duration max_wait = std::chrono::seconds(1);  // In the queue.
  size_t max_queued = 32'768;
  size_t max_batch = 128;
  // While lookups are missing side by side, a statement that is not full waits this long after the
  // one before it, for more keys. A statement costs the database far more than a key does.
  Duration gathering{0};
};

// The queue in front of one database. Guards submit flights, and readers take them. It caps
// statements in rate and concurrency, batches the flights that wait together, and sheds what cannot
// be read in time. Thread-safe.
class Budget {
 public:
  Budget(const BudgetOptions& options, const Clock& clock);

  // Each flight comes out of a Take call, or is completed as shed.
  void Submit(Flights flights);

  // Flights of one source, for one statement; empty if none may go now. The caller completes them,
  // then calls Release() with the number of statements that they took.
  Flights TryTake();
  // The same, but waits. Empty only once a stop is requested.
  Flights Take(const std::stop_token& stop);
  void Release(int statements);

  const BudgetOptions& options() const { return options_; }
  uint64_t statements() const { return statements_.Sum(); }
  uint64_t keys() const { return keys_.Sum(); }  // That those asked for.
  size_t queued() const;

 private:
  using Queue = std::deque<std::shared_ptr<Flight>>;

  Flights Next(Flights& expired) REQUIRES(mutex_);
  Duration Gathering(TimePoint now) const REQUIRES(mutex_);
  bool HasWork() const REQUIRES(mutex_) {
    return !pacing_ && !(regular_.empty() && suspects_.empty());
  }
  Flights BatchFrom(Queue& queue) const;

  const BudgetOptions options_;
  const Clock& clock_;
  const double burst_;
  Counter statements_;
  Counter keys_;

  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  Queue regular_ GUARDED_BY(mutex_);
  Queue suspects_ GUARDED_BY(mutex_);
  double tokens_ GUARDED_BY(mutex_);
  TimePoint refilled_at_ GUARDED_BY(mutex_);
  int reading_ GUARDED_BY(mutex_) = 0;
  // Since the last statement, a miss has found others queued or being read.
  bool crowded_ GUARDED_BY(mutex_) = false;
  TimePoint gather_until_ GUARDED_BY(mutex_);
  // A taker is waiting for a token or for keys, so the others can sleep.
  bool pacing_ GUARDED_BY(mutex_) = false;
};

}  // namespace keysieve

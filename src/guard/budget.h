#pragma once

#include <array>
#include <boost/container/deque.hpp>
#include <condition_variable>
#include <list>
#include <map>
#include <stop_token>

#include "base/counter.h"
#include "base/mutex.h"
#include "cache/flight.h"

namespace keysieve {

// About as many rows of a scan cost the server what one point read does.
inline constexpr uint64_t kScannedRowsPerRead = 1000;

struct BudgetOptions {
  int connections = 8;
  double reads_per_second = 5000;               // Statements, not keys.
  Duration max_wait = std::chrono::seconds(1);  // In the queue.
  size_t max_queued = 32'768;
  size_t max_batch = 128;
  // While lookups are missing side by side, a statement that is not full waits this long after its
  // table's last one, for more keys. A statement costs the database far more than a key does.
  Duration gathering{0};
  Duration patient_gathering{0};  // The same, while only flights that are patient wait.
};

// The queue in front of one database. Guards submit flights, and readers take them. It caps
// statements in rate and concurrency, batches the flights that wait together, and sheds what cannot
// be read in time. Guards take turns, and none can hold all the connections. Thread-safe.
class Budget {
 public:
  Budget(const BudgetOptions& options, const Clock& clock);

  // With only one guard, or one table, there is nobody to leave connections for.
  void SetUsers(size_t guards, bool has_shards);

  // Each flight comes out of a Take call, or is completed as shed or unreadable.
  void Submit(Flights flights);

  // Flights of one source, for one statement; empty if none may go now. The caller reads them,
  // calls Release(), and completes them.
  Flights TryTake();
  // The same, but waits. Empty only once a stop is requested.
  Flights Take(const std::stop_token& stop);
  // For a read without flights, which must leave room for lookups. Call Release() after it.
  bool TryTakeSpare(const std::shared_ptr<RowSource>& source, const Caches& to_fill);
  // `keys` is how many flights the read had.
  void Release(const RowSource& source, const Result<ReadResult>& read, size_t keys);
  // Sheds the flights whose time is up. Call it often: all readers may be stuck.
  void Expire();
  // When the caller may begin a round of upkeep. All guards stand in one line for each kind, so
  // that many cost the database no more than a few.
  enum class Upkeep { kAudit, kLearning, kProbe };
  TimePoint Reserve(Upkeep upkeep);

  const BudgetOptions& options() const { return options_; }
  uint64_t statements() const { return statements_.Sum(); }
  uint64_t keys() const { return keys_.Sum(); }  // That those asked for.

  // The reads that were sent, and have ended.
  struct Ended {
    uint64_t sent() const { return statements + failures; }

    uint64_t statements = 0;  // That succeeded.
    uint64_t keys = 0;        // That those asked for, or found in a range.
    uint64_t failures = 0;
  };
  Ended ended() const;
  size_t queued() const;

 private:
  // Unlike a std::deque, it takes no memory until it is used.
  using Queue = boost::container::deque<std::shared_ptr<Flight>>;

  // What the sources of one guard have in common.
  struct Share {
    size_t queued = 0;
    int reading = 0;
    uint64_t last_turn = 0;
  };

  // One source's flights, and how its reads have gone.
  struct Line {
    size_t size() const { return normal.size() + low.size(); }

    std::weak_ptr<RowSource> source;
    std::shared_ptr<Share> share;
    TimePoint gather_until;
    TimePoint last_taken;
    Queue normal;
    Queue low;
    int reading = 0;
    size_t max_batch = SIZE_MAX;  // Lowered while its rows are large.
    bool failing = false;         // Its last read failed, as when its table is locked.
  };

  Line& LineOf(const std::shared_ptr<RowSource>& source, const Caches& caches) REQUIRES(mutex_);
  Line* NextLine(TimePoint now) const REQUIRES(mutex_);
  bool HasConnectionFor(const Line& line) const REQUIRES(mutex_);
  Flights TakeBatch(Line& line, TimePoint now) REQUIRES(mutex_);
  void Refill(TimePoint now) REQUIRES(mutex_);
  void CountRead(Line& line) REQUIRES(mutex_);
  bool HasSpare(const Line& line) const REQUIRES(mutex_);
  Duration Gathering(const Line& line, TimePoint now) const REQUIRES(mutex_);
  std::optional<Duration> LeastGathering(TimePoint now) const REQUIRES(mutex_);
  bool HasWork() const REQUIRES(mutex_);

  const BudgetOptions options_;
  const Clock& clock_;
  const double burst_;
  Counter statements_;
  Counter keys_;

  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  std::map<const RowSource*, Line> lines_ GUARDED_BY(mutex_);
  std::map<const Caches*, std::weak_ptr<Share>> shares_ GUARDED_BY(mutex_);
  uint64_t turns_ GUARDED_BY(mutex_) = 0;
  Ended ended_ GUARDED_BY(mutex_);
  std::list<Line*> waiting_ GUARDED_BY(mutex_);  // Those with flights, in the order of their turns.
  size_t queued_ GUARDED_BY(mutex_) = 0;
  size_t guards_ GUARDED_BY(mutex_) = 1;
  bool has_shards_ GUARDED_BY(mutex_) = false;
  double tokens_ GUARDED_BY(mutex_);
  TimePoint refilled_at_ GUARDED_BY(mutex_);
  std::array<TimePoint, 3> last_reserved_ GUARDED_BY(mutex_);  // By Upkeep.
  int reading_ GUARDED_BY(mutex_) = 0;
  int reading_for_failing_ GUARDED_BY(mutex_) = 0;
  // Since the last statement, a miss has found others queued or being read.
  bool crowded_ GUARDED_BY(mutex_) = false;
  // A taker is waiting for a token or for keys, so the others can sleep.
  bool pacing_ GUARDED_BY(mutex_) = false;
};

}  // namespace keysieve

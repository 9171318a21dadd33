#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "cache/ledger.h"
#include "guard/trust.h"
#include "shard/insert_watch.h"
#include "shard/shard_keys.h"

namespace keysieve {

// What all shards of a guard report to. Thread-safe.
struct ShardEvents {
  // The feed no longer tells of every insert: it has lost a shard, or there is a new one.
  void OnLoss(const std::string& reason) {
    lost_at = clock.Now();
    ++losses;
    ++version;
    trust->OnGap(reason);
  }

  const Clock& clock;
  Trust* trust = nullptr;
  InsertWatch inserts;
  std::atomic<uint64_t> losses{0};
  std::atomic<TimePoint> lost_at{TimePoint::min()};
  std::atomic<uint64_t> version{
      1};  // Grows after each change to a shard's state, or to their list.
};

// One table of a sharded guard. Its ShardGroup has the feed follow it, and the ShardBuilder scans
// it. Thread-safe.
class Shard final : public ChangeSink, public std::enable_shared_from_this<Shard> {
 public:
  // A gap clears the three flags. The source and the keys stay, as the best guess there is.
  struct State {
    std::shared_ptr<Source> source;  // Null until it is opened.
    ShardKeys keys;
    bool followed = false;   // The feed reports each change.
    bool routed = false;     // `keys` has all of its keys.
    bool in_filter = false;  // And so has the guard's filter.
  };

  // A scan that is under way.
  struct Scan {
    std::shared_ptr<Source> source;
    uint64_t gaps;
  };

  // `ledger` may be null.
  Shard(const std::string& database, std::string table, ShardEvents& events, Ledger* ledger)
      : database_(database), table_(std::move(table)), events_(events), ledger_(ledger) {}

  const std::string& table() const { return table_; }
  std::string name() const;
  State state() const;
  uint64_t gaps() const;
  uint64_t rows() const;
  // Why it is not followed, or why its last scan failed.
  std::optional<std::string> problem() const;
  void SetProblem(std::string problem);

  // Takes what ChangeFeed::Follow() gave. Fails if there has been a gap since there were `gaps`.
  Status OnFollowed(std::shared_ptr<Source> source, uint64_t gaps);
  // Its key has another type than the guard's.
  void Refuse(const std::string& reason);
  bool refused() const;

  // From here on, `added` gets the keys that are inserted. Empty unless it is followed.
  std::optional<Scan> BeginScan(std::shared_ptr<FilterChain> added);
  // Without `keys`, it stays unrouted. Both do nothing if there has been a gap since `scan` began.
  void FinishScan(const Scan& scan, std::optional<ShardKeys> keys, uint64_t rows);
  void MarkInFilter(const Scan& scan);
  // Leaves it to the range of its keys to tell which of them it may hold.
  void DropScannedKeys();

  // For the ShardGroup and the ShardBuilder, which keep these here.
  std::atomic<int> failures{0};
  std::atomic<bool> named{false};
  std::atomic<uint64_t> counted_rows{0};
  // When each was last tried.
  std::atomic<TimePoint> followed_at{TimePoint::min()};
  std::atomic<TimePoint> repaired_at{TimePoint::min()};
  std::atomic<bool> scan_failed{false};

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override;
  void OnGap(const std::string& reason) override;
  void OnPosition(const LogPosition& position) override;
  bool takes_every_position() const override { return false; }

 private:
  const std::string& database_;
  const std::string table_;
  ShardEvents& events_;
  Ledger* const ledger_;

  mutable Mutex mutex_;
  State state_ GUARDED_BY(mutex_);
  std::shared_ptr<FilterChain> next_added_ GUARDED_BY(mutex_);
  uint64_t gaps_ GUARDED_BY(mutex_) = 0;
  int64_t rows_ GUARDED_BY(mutex_) = 0;
  std::optional<std::string> problem_ GUARDED_BY(mutex_);
  bool refused_ GUARDED_BY(mutex_) = false;
  bool ledger_is_reset_ GUARDED_BY(mutex_) = false;  // Since the feed took it up.
};

}  // namespace keysieve

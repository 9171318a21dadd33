#pragma once

#include "sync/rebuilder.h"

namespace keysieve {

// Checks a sample of the keys that a guard's filter rejects against its table, to find rows that
// were hidden from the log. A row is missed only if it is read while the guard rejects its key, and
// the feed then passes a fence with no word of that key. A scheduler calls Step(), and a miss has
// `rebuilder` scan the table.
class Auditor final : private ChangeSink {
 public:
  Auditor(Guard& guard, Rebuilder& rebuilder);
  ~Auditor() override;

  // Moves the audit on as far as it can go without waiting. Call it every 100 ms.
  void Step();

 private:
  struct Round;

  void OnChanges(std::span<const Change> changes) override;

  void Gather(TimePoint now);
  void Begin(std::span<const Key> keys);
  bool Conclude(Round& round);

  Guard& guard_;
  Rebuilder& rebuilder_;
  const Clock& clock_;
  TimePoint next_sample_;
  std::vector<Key> sampled_;  // For the next round.
  TimePoint turn_at_;
  TimePoint age_at_;
  TimePoint rebuild_after_;
  BackOff back_off_{std::chrono::seconds(5), std::chrono::minutes(30)};
  bool owes_rebuild_ = false;

  Mutex mutex_;
  std::shared_ptr<Round> round_ GUARDED_BY(mutex_);
};

}  // namespace keysieve

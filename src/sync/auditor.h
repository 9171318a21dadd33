#pragma once

#include <mutex>
#include <stop_token>
#include <vector>

#include "guard/guard.h"

namespace keysieve {

// Checks a sample of the keys that a guard's filter rejects against its table, to find rows that
// were hidden from the log. A row is missed only if it is read while the guard rejects its key, and
// the feed then passes a fence with no word of that key. One thread uses it.
class Auditor final : private ChangeSink {
 public:
  explicit Auditor(Guard& guard);
  ~Auditor() override;

  // Moves the audit on as far as it can go without waiting. Call it every 100 ms.
  void Step();
  void Run(const std::stop_token& stop);

 private:
  struct Round;

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override {}
  void OnGap(const std::string& /*reason*/) override {}  // Conclude() sees it in the view.

  void Begin(std::span<const Key> keys);
  void Conclude();

  Guard& guard_;
  const Clock& clock_;
  int credit_ = 0;  // In tenths of a key.
  TimePoint age_at_;
  TimePoint rebuild_after_;
  Duration back_off_{0};
  bool owes_rebuild_ = false;

  std::mutex mutex_;  // Guards round_ against the feed's thread.
  std::shared_ptr<Round> round_;
};

}  // namespace keysieve

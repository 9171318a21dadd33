#pragma once

#include "sync/churn_pace.h"
#include "sync/dead_keys.h"
#include "sync/repair_pace.h"
#include "sync/reports.h"
#include "sync/scan_lock.h"
#include "sync/scheduler.h"
#include "sync/snapshots.h"

namespace keysieve {

// Has one guard's filter built, first and whenever it is due again. Run() is its job for a
// scheduler; tests call Step(). The calls from Request() on are thread-safe, and the others must
// not overlap.
class Rebuilder final : private ChangeSink {
 public:
  struct Options {
    ScanLock* lock = nullptr;
    std::filesystem::path state_dir;     // If not empty, a snapshot is kept there.
    std::function<void()> wake = [] {};  // Has Run() called soon.
  };

  Rebuilder(Guard& guard, std::unique_ptr<Builder> builder, Options options);
  Rebuilder(Guard& guard, ChangeFeed& feed, Options options)
      : Rebuilder(guard, NewTableBuilder(guard, feed), std::move(options)) {}
  ~Rebuilder() override { Detach(); }

  // Opens the guard's table and has the feed follow it. The guard takes lookups only after this
  // has succeeded once.
  Status Attach() { return builder_->Attach(); }
  // The first step of that, for guards of one table each, if their feed can do it quicker for many.
  static void FollowTogether(ChangeFeed& feed, std::span<Rebuilder* const> rebuilders);
  // Leaves the guard untrusted for good.
  void Detach();

  // Builds if a build is due. Returns whether it tried.
  bool Step(const std::stop_token& stop = {});
  // For Lane::kSlow. Resumes from the snapshot, then saves it and builds as those fall due.
  NextRun Run(Lane lane, const std::stop_token& stop);
  Snapshots& snapshots() { return snapshots_; }

  // Asks for a build that starts after this call.
  void Request();
  // Notes that the filter may lack rows which the log does not have either. A request does too.
  void NoteHiddenRows() { ++hidden_row_notes_; }
  uint64_t hidden_row_notes() const { return hidden_row_notes_; }
  uint64_t notes_scanned() const { return notes_scanned_; }  // When the last good scan began.
  bool owes_scan() const { return hidden_row_notes_ != notes_scanned_; }
  RebuildReport report() const;

 private:
  void OnGap(const std::string& /*reason*/) override { options_.wake(); }

  std::optional<std::string> ReasonToBuild();
  Status Build(bool whole, const std::stop_token& stop);
  Result<std::unique_ptr<KeySet>> NewKeySet(Source& source, const std::stop_token& stop);
  void Resume(const std::stop_token& stop);
  void LogBuilt(const std::string& reason, Duration took) const;
  std::optional<std::string> Churn();

  Guard& guard_;
  const std::unique_ptr<Builder> builder_;
  const Clock& clock_;
  const Options options_;
  bool resumed_ = false;
  bool detached_ = false;
  bool owes_whole_build_ = false;
  Snapshots snapshots_{options_.state_dir, guard_, *builder_};
  TimePoint built_at_;
  std::atomic<uint64_t> hidden_row_notes_{0};
  std::atomic<uint64_t> notes_scanned_{0};
  ChurnPace churn_;
  DeadKeys dead_keys_{guard_};
  std::optional<WallTime> next_daily_;
  std::optional<TimePoint> due_since_;  // Which is its place in the line for a scan.
  RepairPace repairs_{std::chrono::milliseconds(100)};  // And retries.

  mutable Mutex mutex_;
  RebuildReport report_ GUARDED_BY(mutex_);
  bool requested_ GUARDED_BY(mutex_) = false;
};

}  // namespace keysieve

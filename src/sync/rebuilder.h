#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "guard/guard.h"
#include "sync/scan_lock.h"
#include "sync/snapshot.h"

namespace keysieve {

// Builds one guard's filter, first and whenever it is due again. One thread uses it, so a guard
// has one build at a time.
class Rebuilder {
 public:
  // With a `state_dir`, it keeps a snapshot there.
  Rebuilder(Guard& guard, ChangeFeed& feed, ScanLock* lock = nullptr,
            const std::filesystem::path& state_dir = {});
  ~Rebuilder();

  // Opens the guard's table and has the feed follow it. The guard takes lookups only after this
  // has succeeded once.
  Status Attach() { return AttachAndCountGaps().status(); }

  // Builds if a build is due. Returns whether it tried.
  bool Step(const std::stop_token& stop = {});
  // Makes the snapshot the first generation, without a scan. Returns whether it could.
  bool Resume(const std::stop_token& stop = {});
  void SaveSnapshot();

  // Resumes, then steps and saves until a stop is requested.
  void Run(const std::stop_token& stop);

 private:
  Result<uint64_t> AttachAndCountGaps();
  std::optional<std::string> ReasonToBuild();
  Status Restore(const std::stop_token& stop);
  Status Build(const std::stop_token& stop);
  void LogBuilt(const std::string& reason, Duration took) const;
  Result<std::shared_ptr<Generation>> NewGeneration(Source& source, const std::stop_token& stop);
  void BackOff(Duration took);

  Guard& guard_;
  ChangeFeed& feed_;
  const Clock& clock_;
  ScanLock* const lock_;
  std::optional<Snapshot> snapshot_;
  std::string snapshot_error_;
  TimePoint save_at_;
  WallTime scanned_at_;
  uint64_t doubts_scanned_ = 0;  // The guard's doubts when the last good scan began.
  RebuildReport report_;
  std::optional<WallTime> next_daily_;
  // Repairs and retries wait, so that a lasting fault does not keep the database scanning.
  TimePoint repair_after_ = TimePoint::min();
  Duration back_off_{0};
};

}  // namespace keysieve

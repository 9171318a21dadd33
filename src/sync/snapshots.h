#pragma once

#include <filesystem>
#include <string>

#include "sync/builder.h"

namespace keysieve {

// Keeps a guard's filter on disk, with the place in the log up to which it is complete, and resumes
// from that in place of a first scan. For its Rebuilder's job; only SetSaving() is thread-safe.
//
// A filter that `owes_scan` may lack rows which the log lacks too. No restart or reload may resume
// from that one.
class Snapshots {
 public:
  // With an empty `folder` it does nothing.
  Snapshots(const std::filesystem::path& folder, Guard& guard, Builder& builder);

  // If it has given the guard a filter, returns when that was scanned.
  std::optional<WallTime> Resume(const std::stop_token& stop);
  void SaveIfDue(bool owes_scan);
  void Save(bool owes_scan);
  // If this fails, it says so in the log, and tries again in place of each save.
  void Discard();
  // The old snapshot may lack rows that were hidden from the log, and that the new scan has found.
  void BeforeSwap();
  // Waits for a snapshot that is being saved.
  void SetSaving(bool saving);

 private:
  bool exists() const;
  // Fails unless it was made for the guard's table, schema and settings as they are now.
  Result<Builder::Saved> Load();
  // Does nothing unless the guard has a complete filter, and that has changed since the last call.
  Status Write();

  const std::string path_;
  Guard& guard_;
  Builder& builder_;
  const Clock& clock_ = guard_.context().clock;
  std::string saved_note_;
  std::string last_error_;
  TimePoint save_at_;
  WallTime scanned_at_;
  bool undiscarded_ = false;
  Mutex mutex_;
  bool saving_ GUARDED_BY(mutex_) = true;
};

}  // namespace keysieve

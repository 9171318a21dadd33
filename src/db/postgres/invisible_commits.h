#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "key/key.h"

namespace keysieve::postgres {

// Which transactions a statement saw as ended. Ids are 32 bits, and wrap.
class Snapshot {
 public:
  // From the text of pg_current_snapshot().
  static Result<Snapshot> Parse(std::string_view text);
  bool Sees(uint32_t xid) const;
  bool SeesAll(const std::vector<uint32_t>& xids) const;

 private:
  uint32_t next_ = 0;
  std::set<uint32_t> running_;
};

// Commits that the feed has delivered and that a SELECT may not see yet. The feed notes them, and
// sources hold their reads against them. Thread-safe. The race:
//   1. A commit reaches the WAL, and the feed evicts its key from the caches.
//   2. A read takes a snapshot in which the transaction still runs, and gets the old row.
//   3. The commit becomes visible: at once, or when a synchronous standby has answered.
// Nothing would evict that row again, so the read must not be cached.
class InvisibleCommits {
 public:
  void Begin(uint32_t xid);
  // Of the transaction that began last.
  void Touch(const Key& key);
  void TouchAll() { Touch({.exact = false}); }
  // Each transaction so far may have touched any key.
  void TouchAllOfEach();
  void RemoveSeenBy(const Snapshot& snapshot);
  void Clear();

  std::vector<uint32_t> All() const;
  std::vector<uint32_t> Touching(const Key& key) const;

 private:
  mutable Mutex mutex_;
  uint32_t current_ GUARDED_BY(mutex_) = 0;
  std::set<uint32_t> all_ GUARDED_BY(mutex_);
  std::set<uint32_t> touching_all_ GUARDED_BY(mutex_);
  std::unordered_multimap<std::string, uint32_t> by_id_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::postgres

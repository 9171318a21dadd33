#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "key/key.h"

namespace keysieve::postgres {

// Some transactions. Ids are 32 bits, and wrap.
struct Writers {
  // All ids from `first` to `last`.
  struct Range {
    uint32_t first;
    uint32_t last;
  };

  // Whether it pays to have InvisibleCommits drop those that are visible by now.
  bool many() const { return range || xids.size() > 1024; }

  std::vector<uint32_t> xids;
  std::optional<Range> range;
};

// Which transactions a statement saw as ended.
class Snapshot {
 public:
  // From the text of pg_current_snapshot().
  static Result<Snapshot> Parse(std::string_view text);
  bool Sees(uint32_t xid) const;
  bool SeesAll(const Writers& writers) const;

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
//
// Fences drop the commits that are visible. If too many gather, as when fences fail, only the range
// of their ids is kept. Each transaction in that range then counts as having touched every key.
class InvisibleCommits {
 public:
  void Begin(uint32_t xid);
  // Of the transaction that began last.
  void Touch(const Key& key);
  void TouchAll() { Touch({.exact = false}); }
  // Each transaction so far may have touched any key.
  void TouchAllOfEach();
  // A `server` is the hash of its identity. Only the stream's own can tell what is visible.
  void RemoveSeenBy(const Snapshot& snapshot, uint64_t server);
  void Restart(uint64_t server);

  Writers All() const;
  Writers Touching(const Key& key) const;

 private:
  void ForgetIds() REQUIRES(mutex_);

  mutable Mutex mutex_;
  uint64_t server_ GUARDED_BY(mutex_) = 0;
  std::optional<Writers::Range> range_ GUARDED_BY(mutex_);
  uint32_t current_ GUARDED_BY(mutex_) = 0;
  std::set<uint32_t> all_ GUARDED_BY(mutex_);
  std::set<uint32_t> touching_all_ GUARDED_BY(mutex_);
  std::unordered_multimap<std::string, uint32_t> by_id_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::postgres

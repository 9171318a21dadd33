#pragma once

#include <unordered_set>

#include "base/hash.h"
#include "base/mutex.h"
#include "guard/change_feed.h"

namespace keysieve {

// Remembers which keys a feed has seen inserted or deleted, so that `keysieve bench` can excuse
// their answers. Unknown rows do not matter: one that is gone shows in the table, and one that is
// back here. Thread-safe.
class ChangedKeys final : public ChangeSink {
 public:
  void OnChanges(std::span<const Change> changes) override {
    const MutexLock lock(mutex_);
    for (const Change& change : changes) {
      if (change.kind != Change::Kind::kUpdate) hashes_.insert(Hash(change.key.id));
    }
  }
  void OnGap(const std::string& /*reason*/) override {
    const MutexLock lock(mutex_);
    lost_ = true;
  }

  bool Has(const Key& key) const {
    const MutexLock lock(mutex_);
    return hashes_.contains(Hash(key.id));
  }
  bool lost() const {
    const MutexLock lock(mutex_);
    return lost_;
  }

 private:
  mutable Mutex mutex_;
  std::unordered_set<uint64_t> hashes_ GUARDED_BY(mutex_);
  bool lost_ GUARDED_BY(mutex_) = false;
};

}  // namespace keysieve

#pragma once

#include <mutex>
#include <unordered_set>

#include "base/hash.h"
#include "guard/change_feed.h"

namespace keysieve {

// Remembers which keys a feed has seen inserted or deleted. Thread-safe.
class ChangedKeys final : public ChangeSink {
 public:
  void OnChanges(std::span<const Change> changes) override {
    const std::lock_guard lock(mutex_);
    for (const Change& change : changes) {
      if (change.kind != Change::Kind::kUpdate) hashes_.insert(Hash(change.key.id));
    }
  }
  void OnUnknownRows() override {
  }  // A row that is gone shows in the table, and one that is back here.
  void OnGap(const std::string& /*reason*/) override {
    const std::lock_guard lock(mutex_);
    lost_ = true;
  }

  bool Has(const Key& key) const {
    const std::lock_guard lock(mutex_);
    return hashes_.contains(Hash(key.id));
  }
  bool lost() const {
    const std::lock_guard lock(mutex_);
    return lost_;
  }

 private:
  mutable std::mutex mutex_;
  std::unordered_set<uint64_t> hashes_;
  bool lost_ = false;
};

}  // namespace keysieve

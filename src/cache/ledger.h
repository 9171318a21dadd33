#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "key/change.h"

namespace keysieve {

// Tells SharedRows whether a row from the shared cache is still current. That row says at which log
// position some node read it; the ledger follows the feed, and remembers where each key last
// changed. Keys share slots, so it errs towards "changed". Thread-safe.
class Ledger final : public ChangeSink {
 public:
  Ledger();

  // How far the feed has come. Empty while it does not follow.
  std::optional<LogPosition> position() const;
  // Whether the feed has watched the key ever since `read_at`, and has seen no change.
  bool Unchanged(const Key& key, const LogPosition& read_at) const;

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override;
  void OnGap(const std::string& reason) override;
  void OnPosition(const LogPosition& position) override;

 private:
  // Positions, with the segments laid end to end.
  using Stamp = uint64_t;
  // Of a change that lies somewhere before the next position.
  static constexpr Stamp kPending = UINT64_MAX;

  struct Segment {
    Stamp start;
    Stamp end = kPending;
  };

  mutable Mutex mutex_;
  std::optional<LogPosition> position_ GUARDED_BY(mutex_);
  Stamp now_ GUARDED_BY(mutex_) = 0;
  Stamp floor_ GUARDED_BY(mutex_) = kPending;  // Any key may have changed up to here.
  std::vector<Stamp> slots_ GUARDED_BY(mutex_);
  std::vector<uint32_t> pending_slots_ GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, Segment> segments_ GUARDED_BY(mutex_);
  std::deque<uint64_t> segment_order_ GUARDED_BY(mutex_);  // Oldest first.
};

}  // namespace keysieve

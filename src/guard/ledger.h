#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "guard/change_feed.h"

namespace keysieve {

// Remembers where in the log each key last changed, and so whether a row that any node read at some
// position is still current. Keys share slots, so it errs towards "changed". Thread-safe.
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

  mutable std::mutex mutex_;  // Guards all below.
  std::optional<LogPosition> position_;
  Stamp now_ = 0;
  Stamp floor_ = kPending;  // Any key may have changed up to here.
  std::vector<Stamp> slots_;
  std::vector<uint32_t> pending_slots_;
  std::unordered_map<uint64_t, Segment> segments_;
  std::deque<uint64_t> segment_order_;  // Oldest first.
};

}  // namespace keysieve

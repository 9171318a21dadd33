#include "cache/ledger.h"

#include "key/id_hash.h"

namespace keysieve {
namespace {

constexpr size_t kSlots = 1 << 18;
// On SQLite each row of the log is one, and takes about 70 bytes here.
constexpr size_t kMaxSegments = 1 << 12;

uint32_t SlotOf(const Key& key) { return IdHash()(key.id) % kSlots; }

}  // namespace

Ledger::Ledger() : slots_(kSlots) {}

std::optional<LogPosition> Ledger::position() const {
  const MutexLock lock(mutex_);
  return position_;
}

bool Ledger::Unchanged(const Key& key, const LogPosition& read_at) const {
  const MutexLock lock(mutex_);
  const auto found = segments_.find(read_at.segment);
  if (found == segments_.end()) return false;
  const Stamp read = std::min(found->second.start + read_at.offset, found->second.end);
  const Stamp changed = std::max(floor_, slots_[SlotOf(key)]);
  return changed != kPending && changed <= read;
}

void Ledger::OnChanges(std::span<const Change> changes) {
  const MutexLock lock(mutex_);
  for (const Change& change : changes) {
    const uint32_t slot = SlotOf(change.key);
    if (std::exchange(slots_[slot], kPending) != kPending) pending_slots_.push_back(slot);
  }
}

void Ledger::OnUnknownRows() {
  const MutexLock lock(mutex_);
  floor_ = kPending;
}

void Ledger::OnGap(const std::string& /*reason*/) {
  const MutexLock lock(mutex_);
  position_.reset();
  floor_ = kPending;
  segments_.clear();
  segment_order_.clear();
}

void Ledger::OnPosition(const LogPosition& position) {
  const MutexLock lock(mutex_);
  if (position_ == position) return;
  if (!position_ || position_->segment != position.segment) {
    if (position_) segments_[position_->segment].end = now_;
    if (segment_order_.size() == kMaxSegments) {
      segments_.erase(segment_order_.front());
      segment_order_.pop_front();
    }
    segments_[position.segment] = {.start = now_ + 1};
    segment_order_.push_back(position.segment);
  }
  position_ = position;
  now_ = segments_[position.segment].start + position.offset;
  if (floor_ == kPending) floor_ = now_;
  for (const uint32_t slot : pending_slots_) slots_[slot] = now_;
  pending_slots_.clear();
}

}  // namespace keysieve

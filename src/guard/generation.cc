#include "guard/generation.h"

#include <algorithm>

namespace keysieve {

void Generation::AddScanned(std::span<const Key> keys) {
  std::vector<std::string_view> ids;
  ids.reserve(keys.size());
  for (const Key& key : keys) {
    if (!key.exact) holds_inexact_ = true;
    ids.emplace_back(key.id);
  }
  keys_->Add(ids);
}

void Generation::Apply(std::span<const Change> changes) {
  if (!keys_) return;
  std::vector<std::string_view> ids;
  uint64_t inserted = 0;
  uint64_t deleted = 0;
  uint64_t possible_deletes = 0;
  for (const Change& change : changes) {
    deleted += change.kind == Change::Kind::kDelete && change.counted ? 1 : 0;
    possible_deletes += change.kind == Change::Kind::kDelete ? 1 : 0;
    if (change.kind != Change::Kind::kInsert) continue;
    if (!change.key.exact) holds_inexact_ = true;
    ids.emplace_back(change.key.id);
    inserted += change.counted ? 1 : 0;
  }
  new_in_filter_ += keys_->Add(ids);
  inserted_ += inserted;
  deleted_ += deleted;
  possible_deletes_ += possible_deletes;
}

void Generation::MayContain(std::span<const Key> keys, uint8_t* answers) const {
  const bool can_reject = keys_ && !holds_inexact_;
  if (can_reject) keys_->MayContain(keys, answers);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!can_reject || !keys[i].exact) answers[i] = 1;
  }
}

void Generation::MayContain(std::span<const uint64_t> integers, uint8_t* answers) const {
  if (keys_ && !holds_inexact_) return keys_->MayContain(integers, answers);
  std::fill_n(answers, integers.size(), 1);
}

void Generation::SaveCounts(ByteWriter& out) const {
  out.Little(scanned_).Little(inserted_).Little(new_in_filter_).Little(deleted_);
  out.Little(holds_inexact_ ? 1 : 0, 1);
}

void Generation::RestoreCounts(ByteReader& in) {
  for (auto* count : {&scanned_, &inserted_, &new_in_filter_, &deleted_}) *count = in.Little(8);
  holds_inexact_ = in.Byte() != 0;
  unknown_deletes_ = true;  // A snapshot does not tell.
}

bool Generation::has_only_real_keys() const {
  return keys_ && !unknown_deletes_ && possible_deletes_ == 0 &&
         keys_->record().kind() == FilterKind::kExact;
}

// A few are learned one by one for less.
bool Generation::may_have_many_dead_keys() const {
  constexpr uint64_t kFew = 1000;
  return keys_ && !holds_inexact_ &&
         (unknown_deletes_ || possible_deletes_ > std::max(kFew, scanned_ / 100));
}

void Generation::CorrectRows(uint64_t rows) {
  unknown_deletes_ = true;
  correction_ = rows + deleted_ - scanned_ - std::max(inserted_.load(), new_in_filter_.load());
}

uint64_t Generation::rows() const {
  const uint64_t ever = scanned_ + std::max(inserted_.load(), new_in_filter_.load());
  return std::max<int64_t>(0, static_cast<int64_t>(ever + correction_ - deleted_));
}

}  // namespace keysieve

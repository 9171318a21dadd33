#include "guard/generation.h"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <vector>

namespace keysieve {

// An id of eight bytes, as nearly every integer has, needs no hash but the filter's own.
uint64_t Generation::Digest(const Key& key) const {
  if (key.id.size() != sizeof(uint64_t)) return filter_->Digest(key.id);
  return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(key.id.data()));
}

void Generation::AddScanned(std::span<const Key> keys) {
  std::vector<uint64_t> digests;
  digests.reserve(keys.size());
  for (const Key& key : keys) {
    if (!key.exact) holds_inexact_ = true;
    digests.push_back(Digest(key));
  }
  filter_->Add(digests);
}

void Generation::Apply(std::span<const Change> changes) {
  if (!filter_) return;
  std::vector<uint64_t> digests;
  uint64_t inserted = 0;
  for (const Change& change : changes) {
    if (change.kind != Change::Kind::kInsert) continue;
    if (!change.key.exact) holds_inexact_ = true;
    digests.push_back(Digest(change.key));
    inserted += change.counted ? 1 : 0;
  }
  new_in_filter_ += filter_->Add(digests);
  inserted_ += inserted;
  deleted_ += std::ranges::count(changes, Change::Kind::kDelete, &Change::kind);
}

void Generation::MayContain(std::span<const Key> keys, uint8_t* answers) const {
  if (!filter_ || holds_inexact_) {
    std::fill_n(answers, keys.size(), 1);
    return;
  }
  std::array<uint64_t, 1024> digests;
  for (size_t first = 0; first < keys.size(); first += digests.size()) {
    const size_t count = std::min(digests.size(), keys.size() - first);
    for (size_t i = 0; i < count; ++i) digests[i] = Digest(keys[first + i]);
    filter_->MayContain({digests.data(), count}, answers + first);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!keys[i].exact) answers[i] = 1;
  }
}

void Generation::MayContain(std::span<const uint64_t> integers, uint8_t* answers) const {
  if (filter_ && !holds_inexact_) return filter_->MayContain(integers, answers);
  std::fill_n(answers, integers.size(), 1);
}

void Generation::SaveCounts(ByteWriter& out) const {
  out.Little(scanned_).Little(inserted_).Little(new_in_filter_).Little(deleted_);
  out.Little(holds_inexact_ ? 1 : 0, 1);
}

void Generation::RestoreCounts(ByteReader& in) {
  for (auto* count : {&scanned_, &inserted_, &new_in_filter_, &deleted_}) *count = in.Little(8);
  holds_inexact_ = in.Byte() != 0;
}

uint64_t Generation::rows() const {
  const uint64_t ever = scanned_ + inserted_;
  return ever - std::min<uint64_t>(ever, deleted_);
}

}  // namespace keysieve

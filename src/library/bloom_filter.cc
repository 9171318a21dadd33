#include "keysieve/bloom_filter.h"

#include <array>

#include "base/text.h"
#include "filter/filter_file.h"

namespace keysieve {
namespace {

// Calls visit(first, digests) for each piece of `keys`.
template <typename Visit>
void WithDigests(const DigestSet& filter, std::span<const std::string_view> keys, Visit visit) {
  std::array<uint64_t, 1024> digests;
  for (size_t first = 0; first < keys.size(); first += digests.size()) {
    const size_t count = std::min(digests.size(), keys.size() - first);
    for (size_t i = 0; i < count; ++i) digests[i] = filter.Digest(keys[first + i]);
    visit(first, std::span(digests).first(count));
  }
}

}  // namespace

struct BloomFilter::Parts : FilterRecord {};

BloomFilter::BloomFilter(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
BloomFilter::BloomFilter(BloomFilter&&) noexcept = default;
BloomFilter& BloomFilter::operator=(BloomFilter&&) noexcept = default;
BloomFilter::~BloomFilter() = default;

Result<BloomFilter> BloomFilter::Create(const Options& options) {
  static_assert(static_cast<FilterKind>(Kind::kClassic) == FilterKind::kClassic &&
                static_cast<FilterKind>(Kind::kCounting) == FilterKind::kCounting &&
                static_cast<FilterKind>(Kind::kExact) == FilterKind::kExact);
  if (options.kind < Kind::kBlocked || options.kind > Kind::kExact) return Error{"unknown kind"};
  if (options.capacity == 0 && options.kind != Kind::kExact)
    return Error{"the capacity must be at least 1"};
  KS_ASSIGN(auto record,
            FilterRecord::Create(static_cast<FilterKind>(options.kind), options.capacity,
                                 options.false_positive_rate, options.seed));
  return BloomFilter(std::make_unique<Parts>(Parts{std::move(record)}));
}

Result<BloomFilter> BloomFilter::Load(const std::string& path) {
  KS_ASSIGN(auto records, ReadFilterFile(path));
  KS_TRY(RequirePlain(path, records[0]));
  if (records.size() > 1) return Error{path + " has several filters"};
  return BloomFilter(std::make_unique<Parts>(Parts{std::move(records[0])}));
}

bool BloomFilter::Add(std::string_view key) { return Add(parts_->set().Digest(key)); }
bool BloomFilter::Add(uint64_t key) { return parts_->set().Add(key); }
size_t BloomFilter::AddBatch(std::span<const uint64_t> keys) { return parts_->set().Add(keys); }

size_t BloomFilter::AddBatch(std::span<const std::string_view> keys) {
  size_t added = 0;
  WithDigests(parts_->set(), keys,
              [&](size_t, std::span<const uint64_t> digests) { added += AddBatch(digests); });
  return added;
}

bool BloomFilter::MayContain(std::string_view key) const {
  return MayContain(parts_->set().Digest(key));
}
bool BloomFilter::MayContain(uint64_t key) const { return parts_->set().MayContain(key); }

void BloomFilter::MayContainBatch(std::span<const uint64_t> keys, bool* answers) const {
  static_assert(sizeof(bool) == sizeof(uint8_t));
  parts_->set().MayContain(keys, reinterpret_cast<uint8_t*>(answers));
}

void BloomFilter::MayContainBatch(std::span<const std::string_view> keys, bool* answers) const {
  WithDigests(parts_->set(), keys, [&](size_t first, std::span<const uint64_t> digests) {
    MayContainBatch(digests, answers + first);
  });
}

Status BloomFilter::Remove(std::string_view key) { return Remove(parts_->set().Digest(key)); }

Status BloomFilter::Remove(uint64_t key) {
  if (parts_->kind() != FilterKind::kCounting) {
    return Error{"only a counting filter can remove keys"};
  }
  return parts_->filter->Remove(key) ? Status() : Error{"the key is not in the filter"};
}

Status BloomFilter::Merge(const BloomFilter& other) {
  const FilterRecord& theirs = *other.parts_;
  if (parts_->kind() != theirs.kind() || parts_->set().seed() != theirs.set().seed() ||
      (!theirs.exact && parts_->filter->shape() != theirs.filter->shape())) {
    return Error{"only filters with the same kind, capacity, rate and seed can be merged"};
  }
  theirs.exact ? theirs.exact->CopyTo(parts_->set()) : parts_->filter->Merge(*theirs.filter);
  return {};
}

uint64_t BloomFilter::EstimatedCount() const { return parts_->set().EstimateKeys(); }

double BloomFilter::EstimatedRate() const { return parts_->set().RateWith(EstimatedCount()); }

Status BloomFilter::Save(const std::string& path) const {
  FilterRecord record = static_cast<const FilterRecord&>(*parts_);
  record.keys = EstimatedCount();
  KS_ASSIGN(Replacement replacement, Replacement::Begin(path));
  return WriteFilterFile(replacement, {&record, 1});
}

}  // namespace keysieve

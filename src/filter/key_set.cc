#include "filter/key_set.h"

#include <array>
#include <boost/endian/conversion.hpp>

#include "base/random.h"

namespace keysieve {
namespace {

// A Bloom filter, or an exact set.
class FixedKeySet final : public KeySet {
 public:
  explicit FixedKeySet(FilterRecord record) : record_(std::move(record)) {}

  uint64_t Add(std::span<const std::string_view> ids) override {
    std::vector<uint64_t> digests(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) digests[i] = Digest(ids[i]);
    return set_.Add(digests);
  }

  void MayContain(std::span<const Key> keys, uint8_t* answers) const override {
    std::array<uint64_t, 1024> digests;
    for (size_t first = 0; first < keys.size(); first += digests.size()) {
      const size_t count = std::min(digests.size(), keys.size() - first);
      for (size_t i = 0; i < count; ++i) digests[i] = Digest(keys[first + i].id);
      set_.MayContain({digests.data(), count}, answers + first);
    }
  }

  void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const override {
    set_.MayContain(integers, answers);
  }

  double PredictedRate(uint64_t load) const override { return set_.RateWith(load); }

  std::optional<std::string> ReasonToRebuild(uint64_t load, uint64_t deleted) const override {
    if (load > capacity() && !record_.exact) return "the filter is full";
    if (deleted > capacity() / 5) return "many keys were deleted";
    return std::nullopt;
  }

  // An exact set grows as it needs to.
  uint64_t capacity() const override {
    return std::max(record_.capacity, record_.exact ? set_.EstimateKeys() : 0);
  }
  uint64_t bytes() const override { return set_.bytes(); }
  FilterRecord record() const override { return record_; }

 private:
  // An id of eight bytes, as nearly every integer has, needs no hash but the filter's own. So two
  // sets with one seed have the same digests, whatever their kinds.
  uint64_t Digest(std::string_view id) const {
    if (id.size() != sizeof(uint64_t)) return Hash(id, seed_);
    return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(id.data()));
  }

  const FilterRecord record_;
  DigestSet& set_ = record_.set();
  const uint64_t seed_ = set_.seed();
};

// An exact set, until a blocked filter of its keys would be smaller. Then it turns into that.
class AutoKeySet final : public KeySet {
 public:
  explicit AutoKeySet(FilterRecord exact)
      : planned_(exact.capacity),
        keys_(std::make_shared<FixedKeySet>(std::move(exact))),
        published_(keys_) {}

  uint64_t Add(std::span<const std::string_view> ids) override {
    const MutexLock lock(writer_);
    const uint64_t added = keys_->Add(ids);
    if (keys_->bytes() > affordable_) Reconsider();
    return added;
  }

  void MayContain(std::span<const Key> keys, uint8_t* answers) const override {
    published_.Get()->MayContain(keys, answers);
  }
  void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const override {
    published_.Get()->MayContain(integers, answers);
  }
  double PredictedRate(uint64_t load) const override {
    return published_.Get()->PredictedRate(load);
  }
  std::optional<std::string> ReasonToRebuild(uint64_t load, uint64_t deleted) const override {
    return published_.Get()->ReasonToRebuild(load, deleted);
  }
  uint64_t capacity() const override { return published_.Get()->capacity(); }
  uint64_t bytes() const override { return published_.Get()->bytes(); }
  FilterRecord record() const override { return published_.Get()->record(); }

 private:
  void Reconsider() REQUIRES(writer_) {
    const FilterRecord old = keys_->record();
    const uint64_t capacity = std::max(planned_, CapacityFor(old.exact->EstimateKeys()));
    const auto shape = PlanFilter(FilterKind::kBlocked, capacity, old.rate);
    affordable_ = shape.ok() ? shape->bytes() : UINT64_MAX;
    if (keys_->bytes() <= affordable_) return;
    auto blocked = FilterRecord::Create(FilterKind::kBlocked, capacity, old.rate, old.set().seed());
    if (!blocked.ok()) return;  // There is no memory for both. The next key tries again.
    old.exact->CopyTo(blocked->set());
    keys_ = std::make_shared<FixedKeySet>(std::move(*blocked));
    published_.Set(keys_);
    affordable_ = UINT64_MAX;
  }

  const uint64_t planned_;
  Mutex writer_;
  uint64_t affordable_ GUARDED_BY(writer_) = 0;  // In bytes.
  std::shared_ptr<KeySet> keys_ GUARDED_BY(writer_);
  Published<KeySet> published_;
};

}  // namespace

Result<std::unique_ptr<KeySet>> KeySet::Create(FilterKind kind, uint64_t rows, double rate) {
  const FilterKind first = kind == FilterKind::kAuto ? FilterKind::kExact : kind;
  // A new seed each time, so that false positives found by an attacker do not last.
  KS_ASSIGN(auto record, FilterRecord::Create(first, CapacityFor(rows), rate, RandomSeed()));
  return Over(std::move(record), kind);
}

std::unique_ptr<KeySet> KeySet::Over(FilterRecord record, FilterKind kind) {
  if (kind == FilterKind::kAuto && record.exact) {
    return std::make_unique<AutoKeySet>(std::move(record));
  }
  return std::make_unique<FixedKeySet>(std::move(record));
}

}  // namespace keysieve

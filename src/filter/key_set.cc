#include "filter/key_set.h"

#include <array>
#include <boost/endian/conversion.hpp>

#include "base/random.h"

namespace keysieve {
namespace {

class BloomKeySet final : public KeySet {
 public:
  explicit BloomKeySet(FilterRecord record) : record_(std::move(record)) {}

  uint64_t Add(std::span<const std::string_view> ids) override {
    std::vector<uint64_t> digests(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) digests[i] = Digest(ids[i]);
    return filter_.Add(digests);
  }

  void MayContain(std::span<const Key> keys, uint8_t* answers) const override {
    std::array<uint64_t, 1024> digests;
    for (size_t first = 0; first < keys.size(); first += digests.size()) {
      const size_t count = std::min(digests.size(), keys.size() - first);
      for (size_t i = 0; i < count; ++i) digests[i] = Digest(keys[first + i].id);
      filter_.MayContain({digests.data(), count}, answers + first);
    }
  }

  void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const override {
    filter_.MayContain(integers, answers);
  }

  double PredictedRate(uint64_t load) const override {
    return keysieve::PredictedRate(filter_.shape(), load);
  }

  std::optional<std::string> ReasonToRebuild(uint64_t load, uint64_t deleted) const override {
    if (load > capacity()) return "the filter is full";
    if (deleted > capacity() / 5) return "many keys were deleted";
    return std::nullopt;
  }

  uint64_t capacity() const override { return record_.capacity; }
  uint64_t bytes() const override { return filter_.shape().bytes(); }
  const FilterRecord& record() const override { return record_; }

 private:
  // An id of eight bytes, as nearly every integer has, needs no hash but the filter's own.
  uint64_t Digest(std::string_view id) const {
    if (id.size() != sizeof(uint64_t)) return filter_.Digest(id);
    return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(id.data()));
  }

  const FilterRecord record_;
  Filter& filter_ = *record_.filter;
};

}  // namespace

Result<std::unique_ptr<KeySet>> KeySet::Create(FilterKind kind, uint64_t rows, double rate) {
  const uint64_t capacity = CapacityFor(rows);
  KS_ASSIGN(const auto shape, PlanFilter(kind, capacity, rate));
  // A new seed each time, so that false positives found by an attacker do not last.
  KS_ASSIGN(auto filter, Filter::Create(shape, RandomSeed()));
  return Over({std::move(filter), capacity, rate});
}

std::unique_ptr<KeySet> KeySet::Over(FilterRecord record) {
  return std::make_unique<BloomKeySet>(std::move(record));
}

}  // namespace keysieve

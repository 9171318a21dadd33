#include "tool/growing_filter.h"

#include <algorithm>

#include "base/random.h"

namespace keysieve {

void AnyMayContain(std::span<const FilterRecord> layers, std::span<const uint64_t> digests,
                   uint8_t* answers) {
  std::fill_n(answers, digests.size(), 0);
  std::vector<uint8_t> in_layer(digests.size());
  for (const FilterRecord& layer : layers) {
    layer.set().MayContain(digests, in_layer.data());
    for (size_t i = 0; i < digests.size(); ++i) answers[i] |= in_layer[i];
  }
}

Result<GrowingFilter> GrowingFilter::Create(uint64_t first_capacity, double rate) {
  GrowingFilter filter({});
  KS_TRY(filter.AddLayer(first_capacity, rate / 2, RandomSeed()));
  return filter;
}

Status GrowingFilter::AddLayer(uint64_t capacity, double rate, uint64_t seed) {
  KS_ASSIGN(FilterShape shape, PlanFilter(FilterKind::kClassic, capacity, rate));
  // At the lowest rates, a blocked filter's speed costs too much memory.
  const auto blocked = PlanFilter(FilterKind::kBlocked, capacity, rate);
  if (blocked.ok() && blocked->bits < 3 * shape.bits) shape = *blocked;
  KS_ASSIGN(auto filter, Filter::Create(shape, seed));
  layers_.push_back({std::move(filter), capacity, rate, 0, std::string(kDedupeNote)});
  return {};
}

Status GrowingFilter::Add(std::span<const uint64_t> digests, uint8_t* fresh) {
  std::vector<uint64_t> unseen;
  std::vector<uint8_t> added;
  while (!digests.empty()) {
    if (const FilterRecord& full = layers_.back(); full.keys >= full.capacity) {
      KS_TRY(
          AddLayer(4 * std::max<uint64_t>(full.capacity, 1), full.rate / 2, full.filter->seed()));
    }
    FilterRecord& last = layers_.back();
    const auto piece = digests.first(std::min<uint64_t>(digests.size(), last.capacity - last.keys));
    AnyMayContain(std::span(layers_).first(layers_.size() - 1), piece, fresh);
    unseen.clear();
    for (size_t i = 0; i < piece.size(); ++i) {
      if (fresh[i] == 0) unseen.push_back(piece[i]);
    }
    added.resize(unseen.size());
    last.keys += last.filter->Add(unseen, added.data());
    for (size_t i = 0, next = 0; i < piece.size(); ++i)
      fresh[i] = fresh[i] == 0 ? added[next++] : 0;
    digests = digests.subspan(piece.size());
    fresh += piece.size();
  }
  return {};
}

}  // namespace keysieve

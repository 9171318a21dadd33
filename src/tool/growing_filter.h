#pragma once

#include <vector>

#include "filter/filter_file.h"

namespace keysieve {

// `answers` gets a 1 for each key that one of the layers may contain.
void AnyMayContain(std::span<const FilterRecord> layers, std::span<const uint64_t> digests,
                   uint8_t* answers);

// A filter for a number of keys that is not known. When its last layer is full it gains one with
// four times the capacity and half the rate, so the rates add up to less than twice the first
// (Almeida and others, "Scalable Bloom Filters", 2007). All layers have one seed.
class GrowingFilter {
 public:
  static Result<GrowingFilter> Create(uint64_t first_capacity, double rate);
  explicit GrowingFilter(std::vector<FilterRecord> layers) : layers_(std::move(layers)) {}

  // `fresh` gets a 1 for each key that was surely not there before.
  Status Add(std::span<const uint64_t> digests, uint8_t* fresh);

  const std::vector<FilterRecord>& layers() const { return layers_; }
  double rate() const { return 2 * layers_[0].rate; }

 private:
  Status AddLayer(uint64_t capacity, double rate, uint64_t seed);

  std::vector<FilterRecord> layers_;
};

}  // namespace keysieve

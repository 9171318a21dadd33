#pragma once

#include "filter/filter_file.h"
#include "key/key.h"

namespace keysieve {

// The set in which a guard keeps its table's keys. It may hold keys that were never added, and it
// never loses one. How keys are hashed, and when the set is too full, is its own business.
// Thread-safe; readers on different cores share no lock.
class KeySet {
 public:
  // An empty set for a table of about `rows`.
  static Result<std::unique_ptr<KeySet>> Create(FilterKind kind, uint64_t rows, double rate);
  // The set that a snapshot or a file mirror holds, for a guard that is set to `kind`.
  static std::unique_ptr<KeySet> Over(FilterRecord record, FilterKind kind = FilterKind::kBlocked);
  virtual ~KeySet() = default;

  // Takes the ids of keys. Returns how many of them it would have rejected before.
  virtual uint64_t Add(std::span<const std::string_view> ids) = 0;
  // Writes a 0 for each key that was never added, and a 1 for the others.
  virtual void MayContain(std::span<const Key> keys, uint8_t* answers) const = 0;
  // The same for integers that fit int64_t.
  virtual void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const = 0;

  // `load` is the number of keys added, and `deleted` that of those whose rows are gone.
  virtual double PredictedRate(uint64_t load) const = 0;
  virtual std::optional<std::string> ReasonToRebuild(uint64_t load, uint64_t deleted) const = 0;
  virtual uint64_t capacity() const = 0;
  virtual uint64_t bytes() const = 0;
  // Its stored form. That follows later additions for as long as the set keeps its kind.
  virtual FilterRecord record() const = 0;
};

}  // namespace keysieve

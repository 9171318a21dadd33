#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "filter/filter.h"
#include "guard/change_feed.h"

namespace keysieve {

// How many keys a filter for a table of `rows` is sized for.
inline uint64_t CapacityFor(uint64_t rows) {
  return std::max<uint64_t>(1000, rows + rows * 3 / 10);
}

// One build's filter, with the counts that tell when it is worn out. Thread-safe.
class Generation {
 public:
  // Without a filter, every key may be present.
  Generation(std::shared_ptr<Filter> filter, uint64_t capacity)
      : filter_(std::move(filter)), capacity_(capacity) {}

  // The counts, as a snapshot keeps them.
  void SaveCounts(ByteWriter& out) const;
  void RestoreCounts(ByteReader& in);

  void AddScanned(std::span<const Key> keys);
  void FinishScan(uint64_t rows) { scanned_ = rows; }
  void Apply(std::span<const Change> changes);

  // Writes a 0 for each key that is surely absent, and a 1 for the others.
  void MayContain(std::span<const Key> keys, uint8_t* answers) const;
  // The same for integers that fit int64_t.
  void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const;

  // Null if there is none.
  const std::shared_ptr<Filter>& filter() const { return filter_; }
  // The table holds an inexact key, so the filter rejects nothing.
  bool bypassed() const { return holds_inexact_; }
  uint64_t capacity() const { return capacity_; }
  // Keys in the filter, deleted ones included. Changes during the scan may be counted twice.
  uint64_t load() const { return scanned_ + new_in_filter_; }
  uint64_t scanned() const { return scanned_; }
  uint64_t deleted() const { return deleted_; }
  uint64_t rows() const;

 private:
  uint64_t Digest(const Key& key) const;

  const std::shared_ptr<Filter> filter_;
  const uint64_t capacity_;
  std::atomic<bool> holds_inexact_{false};
  std::atomic<uint64_t> scanned_{0};
  std::atomic<uint64_t> inserted_{0};
  std::atomic<uint64_t> new_in_filter_{0};
  std::atomic<uint64_t> deleted_{0};
};

}  // namespace keysieve

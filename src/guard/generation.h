#pragma once

#include <atomic>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "filter/key_set.h"
#include "key/change.h"

namespace keysieve {

// What one build made: the set of a table's keys, which the feed then keeps up, and counts of what
// went into it. Lookups ask it through their guard's view. Thread-safe.
class Generation {
 public:
  // Without a set, every key may be present.
  explicit Generation(std::unique_ptr<KeySet> keys) : keys_(std::move(keys)) {}

  // The counts, as a snapshot keeps them.
  void SaveCounts(ByteWriter& out) const;
  void RestoreCounts(ByteReader& in);

  void AddScanned(std::span<const Key> keys);
  void FinishScan(uint64_t rows) { scanned_ = rows; }
  void Apply(std::span<const Change> changes);
  // For rows that came or went with a whole shard.
  void CorrectRows(uint64_t rows);

  // Writes a 0 for each key that is surely absent, and a 1 for the others.
  void MayContain(std::span<const Key> keys, uint8_t* answers) const;
  // The same for integers that fit int64_t.
  void MayContain(std::span<const uint64_t> integers, uint8_t* answers) const;

  // Null if there is none.
  const KeySet* keys() const { return keys_.get(); }
  // The table holds an inexact key, so the filter rejects nothing.
  bool bypassed() const { return holds_inexact_; }
  // Whether each key that it lets through has a row, so that no read could teach more.
  bool has_only_real_keys() const;
  // Whether it lets through so many keys without a row that a scan might pay.
  bool may_have_many_dead_keys() const;
  void NoteUnknownDeletes() { unknown_deletes_ = true; }
  // With those that may have left their key a row, and the updates that may have hidden one.
  uint64_t possible_deletes() const { return possible_deletes_; }
  // Keys in the filter, deleted ones included. Changes during the scan may be counted twice.
  uint64_t load() const { return scanned_ + new_in_filter_; }
  uint64_t scanned() const { return scanned_; }
  uint64_t deleted() const { return deleted_; }
  uint64_t rows() const;

 private:
  const std::unique_ptr<KeySet> keys_;
  std::atomic<bool> holds_inexact_{false};
  std::atomic<bool> unknown_deletes_{false};
  std::atomic<uint64_t> possible_deletes_{0};
  std::atomic<uint64_t> scanned_{0};
  std::atomic<uint64_t> inserted_{0};
  std::atomic<uint64_t> new_in_filter_{0};
  std::atomic<uint64_t> deleted_{0};
  std::atomic<uint64_t> correction_{0};  // Which wraps if it is negative.
};

}  // namespace keysieve

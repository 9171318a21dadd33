#pragma once

#include <atomic>
#include <string>

#include "cache/row_source.h"
#include "db/mysql/table.h"

namespace keysieve::mysql {

// Reads a table's rows for its source, without a row lock, and tells which of them may be cached.
// Thread-safe.
//
// A change is logged before it is visible, so a plain read could race with it:
//   1. A writer logs its change, and the feed evicts the key from the caches.
//   2. A flight starts, and reads the old row, which nothing would evict again.
//   3. The commit becomes visible, after a semi-synchronous wait or an XA COMMIT.
//
// So the rows are read twice, first uncommitted and then committed. Only the second read is served,
// and a key is *settled* if both agree on its row, or that it has none. That is enough:
//   1. A change that the feed reports after the flight's start cancels or evicts the fill. So only
//      writers matter that logged before the first read.
//   2. If all of those are visible to the second read, its row is right whatever the first saw. A
//      commit between the reads, or a later writer who has not logged, at worst makes them differ.
//   3. Otherwise one of them is uncommitted throughout both reads. It has logged, so it has made
//      its last change, and it holds the key's lock, so nobody else can change the row or change it
//      back. The first read sees the row as it will be on commit, the second as on rollback.
//   4. If those agree, the row is right either way, even if it was deleted and inserted again.
// In the other order, the writer could commit between the reads, and a later one could put the old
// row back for the uncommitted read to see, and then roll back.
//
// For a key with several rows, the same holds of each. They are told apart by their primary keys.
class RowReader {
 public:
  struct Outcome {
    // Its `unsettled` has the ids of the rows, from either read, on which the two differ.
    ReadResult read;
    // If not, the first read was cut short, and a key without a row is not settled either.
    bool absences_settled = true;
  };

  // `table` must outlive this.
  explicit RowReader(const Table& table);

  // The rows that meet `condition`, which is SQL that at most `most_rows` can meet. Fails if the
  // key column no longer compares as the table's codec does.
  Result<Outcome> Read(Connection& connection, const std::string& condition, size_t most_rows);
  // As ReadPicked, for the keys that the SQL in `tests` tests for.
  Result<Outcome> ReadPicked(Connection& connection, std::span<const std::string> tests, Pick pick);
  // The first `most_rows` of those that `rows_after`, from SqlTable::RowsAfter(), names.
  Result<Outcome> ReadRange(Connection& connection, const std::string& rows_after,
                            size_t most_rows);

  Error KeyChanged() const;

 private:
  struct Reads;

  // `first` and `second` are what follows FROM in each statement.
  Result<Outcome> ReadTwice(Connection& connection, const std::string& first,
                            const std::string& second, size_t most_rows, bool is_range);
  bool HasKeyTypes(std::span<const WireType> types) const;
  bool Keep(Row row, Reads& reads) const;
  uint64_t Fingerprint(Row row, bool has_digests, uint64_t of_rows_before) const;
  Key KeyOf(Row row) const;
  StoredRow ToStoredRow(Row row) const;

  const Table& table_;
  const uint64_t seed_;
  // Each statement, up to its FROM. Both give the key, the served columns, the size of the
  // unbounded ones if there are any, and the table's `primary`. The second then gives the collation
  // of each part of the key that is text.
  std::string uncommitted_;
  std::string committed_;
  size_t compared_ = 0;  // How many columns both give.
  std::vector<std::string> collations_;
  bool has_size_ = false;

  // Of a recent row, from which the next read's LIMIT comes.
  std::atomic<size_t> row_bytes_{0};
  // A key of another type may make a read scan the table, so few are tried.
  std::atomic<TimePoint> key_changed_until_{TimePoint::min()};
};

}  // namespace keysieve::mysql

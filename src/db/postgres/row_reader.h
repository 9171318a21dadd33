#pragma once

#include <atomic>

#include "db/postgres/client.h"

namespace keysieve::postgres {

// Reads one table's rows by their keys or in ranges, within kMaxReadBytes. Its Source owns it.
// Thread-safe.
class RowReader {
 public:
  struct Found {
    ReadResult result;
    std::string server;    // That answered.
    std::string snapshot;  // Of the statement.
  };

  // Both must outlive it.
  RowReader(Client& client, const Table& table);

  // The rows of unique keys, and otherwise as ReadPicked. Fails if the key no longer compares as it
  // did when the table was described.
  Result<Found> Read(std::span<const Key> keys, Pick pick);
  // As Source::ReadRange(). If it finds no row, it has no snapshot.
  Result<Found> ReadRange(const std::optional<Key>& after, size_t limit);

 private:
  using Values = std::vector<std::optional<std::string>>;
  struct Fetched {
    std::vector<Values> rows;
    std::string server;
    bool cut_short = false;
    bool unconverted = false;  // Text is in the server's encoding, as a bytea.
  };

  std::string Select(bool unconverted) const;
  std::string Compare(size_t part, const std::string& values) const;
  std::string JoinAny(std::span<const Key> keys) const;
  std::string JoinEach(std::span<const Key> keys, Pick pick) const;
  Result<Fetched> Fetch(const std::string& from, size_t most_rows, bool is_range);
  Result<Found> ToFound(Fetched fetched);
  Status CheckKey(const std::string& signature);
  Result<StoredRow> ToStoredRow(Values& row, bool unconverted, int& statements);

  Client& client_;
  const Table& table_;
  const std::string select_;
  std::atomic<size_t> row_bytes_{0};  // Of the largest rows of late.

  Mutex mutex_;
  std::string checked_signature_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::postgres

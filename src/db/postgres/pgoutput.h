#pragma once

#include <optional>
#include <unordered_map>

#include "base/byte_reader.h"
#include "base/result.h"
#include "db/postgres/held_rows.h"

// The messages of logical replication, which the feed's thread decodes for the Dispatcher.
namespace keysieve::postgres {

class PgoutputListener {
 public:
  virtual ~PgoutputListener() = default;

  // A row of a large transaction comes with only these of its relation's columns.
  virtual std::set<std::string> KeyColumns(uint32_t relation) = 0;

  // The transaction has committed, though other sessions may not see that yet.
  virtual void OnBegin(uint32_t xid) = 0;
  virtual void OnRow(const RowChange& change) = 0;
  virtual void OnTruncate(uint32_t relation) = 0;
  // The transaction has changed rows of the relation that will not be reported.
  virtual void OnLostRows(uint32_t relation) = 0;
  // All commits up to `lsn` have been reported, and no part of a later one.
  virtual void OnPosition(uint64_t lsn) = 0;
};

// Decodes a replication stream of pgoutput's protocol version 2. It does no I/O. What it passes to
// its listener lasts only for the call.
//
// The server sends a large transaction in blocks while it is still open. Otherwise it would put it
// aside on disk, and hold up all later commits to read it back. Its keys are held here, and
// reported at its commit like any other's. If they were reported as they came:
//   1. A key goes into the filter, and its null is dropped.
//   2. A rebuild's scan, or a read, does not see the row.
//   3. The transaction commits, and the new filter or the new null denies the row.
class PgoutputDecoder {
 public:
  // Past `max_held_bytes` for all open transactions, the rows of the largest are lost.
  explicit PgoutputDecoder(PgoutputListener& listener, size_t max_held_bytes = 32 << 20)
      : listener_(listener), max_held_bytes_(max_held_bytes) {}

  // Takes one CopyData message. After an error, changes may have been missed.
  Status Decode(std::string_view message);
  // Reports some of the rows that a commit has released, and returns false if there are none. A
  // caller with other duties calls this until then; Decode() would report them all at once.
  bool ReportHeld();
  // The next message is from another slot, which sends each open transaction from its start.
  void ForgetOpenTransactions();

  uint64_t position() const { return position_; }
  // Whether a commit has been reported in part.
  bool in_transaction() const { return in_transaction_; }

 private:
  using Relations = std::unordered_map<uint32_t, Relation>;

  struct Open {
    Relations relations;  // As this transaction sees them.
    HeldRows rows;
    std::set<std::pair<uint32_t, uint32_t>> truncates;  // Each a writer and a relation.
  };
  struct Released {
    HeldRows rows;
    uint64_t end;
  };

  Status DecodeBoundary(char kind, ByteReader& body);
  Status DecodeContent(char kind, ByteReader& body);
  Status DecodeChange(char kind, uint32_t writer, ByteReader& body);
  void CommitOpen(uint32_t xid, uint64_t end);
  void AbortOpen(uint32_t xid, uint32_t writer);
  void LimitHeld();
  void Advance(uint64_t lsn);

  PgoutputListener& listener_;
  const size_t max_held_bytes_;
  Relations relations_;
  uint64_t position_ = 0;
  bool in_transaction_ = false;
  std::map<uint32_t, Open> open_;
  Open* block_ = nullptr;  // The one whose block is being sent.
  size_t room_ = 0;        // How many bytes that one may hold.
  std::optional<Released> released_;
};

}  // namespace keysieve::postgres

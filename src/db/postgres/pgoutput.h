#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/byte_reader.h"
#include "base/result.h"

// The messages of logical replication, which the feed's thread decodes for the Dispatcher.
namespace keysieve::postgres {

struct Relation {
  struct Column {
    std::string name;
    bool in_identity = false;  // The old value comes with each change that removes it.
  };

  uint32_t oid = 0;
  std::vector<Column> columns;
};

struct Cell {
  enum class State : char { kNull = 'n', kUnchangedToast = 'u', kText = 't' };

  State state = State::kNull;
  std::string_view text;
};

// Each tuple is empty or has a cell for every column. An insert has no `before`, and neither has an
// update that keeps its identity.
struct RowChange {
  enum class Kind : char { kInsert = 'I', kUpdate = 'U', kDelete = 'D' };

  Kind kind;
  const Relation& relation;
  std::vector<Cell> before;
  std::vector<Cell> after;
};

class PgoutputListener {
 public:
  virtual ~PgoutputListener() = default;

  // The transaction has committed, though other sessions may not see that yet.
  virtual void OnBegin(uint32_t xid) = 0;
  virtual void OnRow(const RowChange& change) = 0;
  virtual void OnTruncate(uint32_t relation) = 0;
  // All commits up to `lsn` have been reported, and no part of a later one.
  virtual void OnPosition(uint64_t lsn) = 0;
};

// Decodes a replication stream of pgoutput's protocol version 1. It does no I/O. What it passes to
// its listener lasts only for the call.
class PgoutputDecoder {
 public:
  explicit PgoutputDecoder(PgoutputListener& listener) : listener_(listener) {}

  // Takes one CopyData message. After an error, changes may have been missed.
  Status Decode(std::string_view message);

  uint64_t position() const { return position_; }
  bool in_transaction() const { return in_transaction_; }

 private:
  Status DecodeChange(char kind, ByteReader& body);
  void Advance(uint64_t lsn);

  PgoutputListener& listener_;
  std::unordered_map<uint32_t, Relation> relations_;
  uint64_t position_ = 0;
  bool in_transaction_ = false;
};

}  // namespace keysieve::postgres

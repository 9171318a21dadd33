#pragma once

#include <vector>

#include "key/change.h"

// What the caches need of a table to fill themselves. guard/source.h adds the scan.
namespace keysieve {

// A read keeps no more rows once it has this many bytes of them.
inline constexpr size_t kMaxReadBytes = 4 << 20;

struct StoredRow {
  Key key;
  Result<std::string> json;  // An error if this row cannot be served, as when it is too large.
  // Bytes that compare as its primary key does. Only a shard's rows need it, and only a primary key
  // of integers has it.
  std::string rank;
};

struct ReadResult {
  std::vector<StoredRow> rows;  // In any order.
  // Ids of keys that may have a write which the feed has already reported and this read did not
  // see. Nothing is cached about them.
  std::vector<std::string> unsettled;
  std::optional<Error> may_lack_rows;  // Why a missing row may exist all the same.
  // Where the log stood for this very read. A log that can be put back to an earlier state must
  // say.
  std::optional<LogPosition> position;
  // The rows passed kMaxReadBytes, and the rest were left out. A key without a row is read again.
  bool cut_short = false;
  int statements = 1;  // That it took.
};

class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual const KeyCodec& codec() const = 0;
  // Equal for two sources of a table exactly when they make the same keys and rows.
  virtual const std::string& schema() const = 0;
  // Names the table and its server, in the same way for every node.
  virtual const std::string& origin() const = 0;

  // Why every read fails without reaching the database, if it does.
  virtual const Error* unreadable() const { return nullptr; }
  // The rows for `keys`, with every commit that returned before the call.
  virtual Result<ReadResult> Read(std::span<const Key> keys) = 0;
};

}  // namespace keysieve

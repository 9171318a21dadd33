#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "key/key.h"

namespace keysieve {

// What the config says about a guard's table.
struct TableSpec {
  std::string table;
  std::string key;
  std::vector<std::string> columns;  // {"*"} for all.

  bool operator==(const TableSpec&) const = default;
};

// A point in a change log, the same for every node that follows it. A segment is a stretch of one
// log, and no other stretch of any log ever has its number. Offsets grow within it.
struct LogPosition {
  uint64_t segment = 0;
  uint64_t offset = 0;

  bool operator==(const LogPosition&) const = default;
};

struct StoredRow {
  Key key;
  Result<std::string> json;  // An error if this row cannot be served, as when it is too large.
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
  int statements = 1;  // That it took.
};

// One table, as its schema stood when it was opened. Thread-safe; its calls block, and fail
// within the database's timeout when the database does not answer.
class Source {
 public:
  // Returns false to end the scan early.
  using KeyVisitor = std::function<bool(std::span<const Key>)>;

  virtual ~Source() = default;

  virtual const KeyCodec& codec() const = 0;
  // Equal for two sources of a table exactly when they make the same keys and rows.
  virtual const std::string& schema() const = 0;

  // Names the table and its server, in the same way for every node.
  virtual const std::string& origin() const = 0;
  // Why no key of this column is exact. Empty if some are.
  virtual std::string bypass_reason() const { return {}; }

  // The rows for `keys`, with every commit that returned before the call.
  virtual Result<ReadResult> Read(std::span<const Key> keys) = 0;

  // Need not be exact.
  virtual Result<uint64_t> CountRows(const std::stop_token& stop) = 0;

  // Visits, at least once, every key that exists or may yet come to exist through a change that
  // the feed reported before the call. Returns the number of rows.
  virtual Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) = 0;
  // How often a scan visits each key.
  virtual int scan_passes() const { return 1; }
};

}  // namespace keysieve

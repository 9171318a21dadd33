#pragma once

#include <functional>
#include <stop_token>

#include "cache/row_source.h"
#include "guard/named_table.h"

namespace keysieve {

// What the config says about a guard's table.
struct TableSpec {
  std::string table;
  std::vector<std::string> key;
  std::vector<std::string> columns;  // {"*"} for all.
  std::string where;
  bool indexed = true;  // If not, it is scanned but never read.
  bool all_rows = false;
  size_t max_rows = 1000;
  bool big_integers_as_strings = false;
  KeyType binary_keys = KeyType::kBinary;  // Or one of the kinds of UUID.
  bool is_shard = false;  // Then a key that is not unique has its rows given as RankedRows.

  bool operator==(const TableSpec&) const = default;
};

// One table, as its schema stood when it was opened. Each database implements it; readers and
// builds call it. Thread-safe; its calls block, and fail within the database's timeout when the
// database does not answer.
class Source : public RowSource {
 public:
  // Returns false to end the scan early.
  using KeyVisitor = std::function<bool(std::span<const Key>)>;

  // Why no key of this column is exact. Empty if some are.
  virtual std::string bypass_reason() const { return {}; }

  // Why none of its rows can be served, though its keys can be told. Empty if they can.
  virtual std::string row_error() const { return {}; }

  // The key's type and collation, in words. Shards must agree on them.
  virtual std::string key_kind() const { return {}; }
  // Whether a key has one row at most, which is served as it is.
  virtual bool has_unique_keys() const { return true; }

  // Its table, or those of its shards, whose name is this in some case. An empty name gives all.
  virtual std::vector<NamedTable> TablesNamed(std::string_view /*name*/) const { return {}; }

  virtual bool has_ranges() const { return true; }
  // As Read(), for the first `limit` rows after that key, or from the start, in the order of their
  // keys.
  virtual Result<ReadResult> ReadRange(const std::optional<Key>& /*after*/, size_t /*limit*/) {
    return Error{"this table cannot be read by ranges"};
  }

  // Of keys that are not unique, each counts once. Need not be exact.
  virtual Result<uint64_t> CountRows(const std::stop_token& stop) = 0;

  // Visits, at least once, every key that exists or may yet come to exist through a change that
  // the feed reported before the call. Returns the number of keys.
  virtual Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) = 0;
  // How often a scan visits each key.
  virtual int scan_passes() const { return 1; }
};

}  // namespace keysieve

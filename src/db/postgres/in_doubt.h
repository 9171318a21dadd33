#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "key/key.h"

namespace keysieve::postgres {

// Which transactions a statement saw as ended. Ids are 32 bits, and wrap.
class Snapshot {
 public:
  // From the text of pg_current_snapshot().
  static Result<Snapshot> Parse(std::string_view text);
  bool Sees(uint32_t xid) const;
  bool SeesAll(const std::vector<uint32_t>& xids) const;

 private:
  uint32_t next_ = 0;
  std::set<uint32_t> running_;
};

// Transactions that the feed has delivered and that a SELECT may not see yet. The gap is brief, but
// under synchronous replication it lasts until a standby answers. Thread-safe.
class InDoubt {
 public:
  void Begin(uint32_t xid);
  // Of the transaction that began last.
  void Touch(const Key& key);
  void TouchAll();
  // Each transaction so far may have touched any key.
  void Widen();
  void Settle(const Snapshot& snapshot);
  void Clear();

  std::vector<uint32_t> All() const;
  std::vector<uint32_t> Touching(const Key& key) const;

 private:
  mutable std::mutex mutex_;  // Guards all below.
  uint32_t current_ = 0;
  std::set<uint32_t> all_;
  std::set<uint32_t> touching_all_;
  std::unordered_multimap<std::string, uint32_t> by_id_;
};

}  // namespace keysieve::postgres

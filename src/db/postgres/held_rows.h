#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "base/byte_writer.h"
#include "db/postgres/row_change.h"

namespace keysieve::postgres {

// The keys of the rows that one open transaction has changed, packed and in order. A `writer` is
// the id of that transaction, or of one of its subtransactions.
class HeldRows {
 public:
  // The shape of the relation's rows from here on. Only the cells of `key_columns` are kept.
  void Describe(const Relation& relation, const std::set<std::string>& key_columns);
  // Its relation must be as it was last described.
  void Add(uint32_t writer, const RowChange& change);
  void RollBack(uint32_t writer);
  // Frees the rows. Their relations are lost.
  void Drop();

  // Passes on the oldest rows that were not rolled back, and frees them. Returns false if there
  // were none left. Nothing may be added after the first call.
  bool TakeSome(const std::function<void(const RowChange&)>& visit);

  size_t bytes() const { return bytes_; }
  // Whether no row was ever added.
  bool untouched() const { return touched_.empty(); }
  // The relations of which some rows are not kept.
  const std::set<uint32_t>& lost() const { return lost_; }

 private:
  using Run = std::pair<uint32_t, uint32_t>;  // The writer and the relation of the rows after it.

  void Append(const ByteWriter& record);

  std::map<uint32_t, std::vector<size_t>> kept_columns_;  // By relation.
  std::set<uint32_t> touched_;
  std::set<uint32_t> lost_;
  std::set<uint32_t> rolled_back_;
  std::deque<std::string> pages_;  // Of whole records.
  size_t bytes_ = 0;
  std::optional<Run> added_run_;

  // Of the records that have been taken.
  Run taken_run_;
  std::map<uint32_t, Relation> shapes_;
};

}  // namespace keysieve::postgres

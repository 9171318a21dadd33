#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "shard/shard_router.h"

namespace keysieve {

// Completes one flight of a sharded guard, by reading the shards that may hold its key. Its steps
// follow one another, on whichever thread ends the last.
//
// One shard that has the row is enough for "found". But shards are not read at one instant, so a
// row that always exists could be missed:
//   1. The search reads shard B, or passes over it because B's keys lack the key.
//   2. The row is inserted into B, and then deleted from A.
//   3. The search reads A.
// So before it is complete without a row, or with a list, it waits for a fence that is sent after
// its last read. By then the feed has reported the insert of step 2, and the search begins again.
// That needs every shard to be followed, and every database's fence.
//
// An insert may have been reported before the search began, and become visible only in step 2. The
// read of step 1 is then unsettled, and that shard is read again after all the others.
class Search : public std::enable_shared_from_this<Search> {
 public:
  Search(std::shared_ptr<Guard> guard, ShardRouter& router, std::shared_ptr<Flight> flight)
      : guard_(std::move(guard)), router_(router), flight_(std::move(flight)) {}

  // Starts from nothing. Its first reads go into `outbox`.
  void Begin(Outbox& outbox);
  // Whether it is worth waiting for shards that have just changed to be followed again.
  bool may_wait() const;

 private:
  using Entries = std::vector<const Layout::Entry*>;
  enum class Stage { kLikely, kUnreachable, kUnlikely, kUnsettled, kFence };

  struct Read {
    const Layout::Entry* entry;
    Flight* flight = nullptr;  // Until it is complete.
    bool overlong = false;
    FlightResult result;
    Flight::Waiter share;
  };

  void Continue(Outbox& outbox);
  Entries UnlikelyShards();
  // Returns false if there was nothing to send.
  bool Send(const Entries& entries, bool unlikely, Outbox& outbox);
  void OnRead(size_t index, const FlightResult& result);
  bool RereadUnsettled(Outbox& outbox);
  void OnFence(bool passed);

  bool MayHaveMoved() const;
  bool found() const;
  const Read* failed() const;
  // Why nothing that it reads could show the key absent, or a list complete.
  std::optional<std::string> Obstacle() const;
  // Gives the rows that it has found, or else no row. With a `doubt`, it may have missed some.
  void Finish(const std::optional<Answer>& doubt);
  void Complete(const FlightResult& result);

  const std::shared_ptr<Guard> guard_;
  ShardRouter& router_;
  const std::shared_ptr<Flight> flight_;
  const bool wants_list_ = guard_->options().table.all_rows;
  int tries_ = 0;
  std::optional<InsertWatch::Ticket> inserts_;

  // Of the present try.
  TimePoint began_;
  std::shared_ptr<const Layout> layout_;
  bool in_filter_ = true;
  bool distrusts_keys_ = false;  // Then no shard is passed over.
  // It did, but has rows to give and too many shards to read. Rows hidden from the log may be
  // missed.
  bool cut_short_ = false;
  Entries likely_;
  Entries unreachable_;  // Likely too, but their databases' fences fail.
  Stage stage_ = Stage::kLikely;
  bool settled_ = true;
  std::vector<Read> reads_;
  std::atomic<size_t> unread_{0};
};

}  // namespace keysieve

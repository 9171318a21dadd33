#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "guard/source.h"

namespace keysieve {

// Learns of new tables for a sharded guard. It is also told the feed's positions, and of a gap in
// the whole log.
class TableWatcher : public ChangeSink {
 public:
  // A table of this name may exist now. It may be one that the watcher knows.
  virtual void OnTable(const std::string& name) = 0;
};

// The most tables whose schemas are read together.
inline constexpr size_t kTablesAtOnce = 100;

// One of several tables that are followed or replayed together.
struct Follower {
  TableSpec spec;
  ChangeSink* sink;
};

// A database's change log, shared by all its guards. Each database implements it; builds have it
// follow their tables, and the fence has it catch up. Thread-safe.
class ChangeFeed {
 public:
  virtual ~ChangeFeed() = default;

  // Opens the table. From the return on, each change to it reaches `sink`, with keys made by the
  // returned source's codec, or else sink.OnGap() is called. Calling again for a sink renews that.
  // The sink must last until Unfollow() has returned.
  virtual Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) = 0;
  virtual void Unfollow(ChangeSink& sink) = 0;
  // Follow() for each, if the feed has a quicker way for many. Where it gives no source, that is
  // left to Follow(), which tells of any failure.
  virtual std::vector<std::shared_ptr<Source>> FollowMany(std::span<const Follower> /*followers*/) {
    return {};
  }

  // Does at once what following each of these tables would add to the database, if that is quicker.
  // Follow() tells of any failure.
  virtual void Prepare(std::span<const TableSpec> /*specs*/) {}

  // Lists the tables that match `patterns`, by names that Follow() takes. Of any that the list
  // lacks, `watcher` hears before a later CatchUp() succeeds, or else of a gap. `named` are those
  // that it has heard of, which may not be visible yet. Unfollow() ends this too.
  virtual Result<std::vector<std::string>> WatchTables(std::span<const std::string> /*patterns*/,
                                                       std::span<const std::string> /*named*/,
                                                       TableWatcher& /*watcher*/) {
    return Error{"without a feed, nothing tells of new tables"};
  }

  // Succeeds once the sinks have been told all about every commit that returned before the call.
  // One thread at a time calls this.
  virtual Status CatchUp(Duration timeout) = 0;

  // Catches up, and returns that place in a form that a later process can replay from.
  virtual Result<std::string> Bookmark() { return Error{"this feed cannot be replayed"}; }

  // Tells each sink what a follower of its table was told from `bookmark` until the call. Fails
  // unless the log is provably the same.
  virtual Status Replay(std::span<const Follower> /*followers*/, const std::string& /*bookmark*/,
                        const std::stop_token& /*stop*/) {
    return Error{"this feed cannot be replayed"};
  }
};

// For a table without a log: it opens tables, and reports nothing.
class NoFeed final : public ChangeFeed {
 public:
  using Open = std::function<Result<std::shared_ptr<Source>>(const TableSpec&)>;
  explicit NoFeed(Open open) : open_(std::move(open)) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& /*sink*/) override {
    return open_(spec);
  }
  void Unfollow(ChangeSink& /*sink*/) override {}
  Status CatchUp(Duration /*timeout*/) override { return {}; }

 private:
  const Open open_;
};

}  // namespace keysieve

#pragma once

#include <deque>
#include <map>
#include <set>

#include "shard/shard_router.h"
#include "world.h"

// A sharded guard over two servers in memory. As in a World, nothing moves until a test moves it.
namespace keysieve {

// Tables of integer keys, and one change log. Every table is a shard.
class FakeServer final : public ChangeFeed {
 public:
  explicit FakeServer(bool unique) : unique_(unique) {}

  void Create(const std::string& table);
  void Drop(const std::string& table);
  void Alter(const std::string& table) { log_.push_back({table}); }
  // A row is served as its number. One that is only `prepared` is logged, and not yet visible.
  void Insert(const std::string& table, int key, int row, bool prepared = false);
  void CommitPrepared();
  void Erase(const std::string& table, int key, int row);

  bool DeliverOne();
  // Drops the changes that were not delivered, and reports a gap.
  void LoseChanges();

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override;
  void Unfollow(ChangeSink& sink) override;
  Result<std::vector<std::string>> WatchTables(std::span<const std::string> patterns,
                                               std::span<const std::string> named,
                                               TableWatcher& watcher) override;
  Status CatchUp(Duration timeout) override;

  using Rows = std::set<std::pair<int, int>>;  // Keys and rows.
  std::map<std::string, Rows> tables;
  bool down = false;
  std::function<void()> meanwhile = [] {};  // Runs inside scans.
  std::vector<std::string> reads;           // The table of each.
  std::vector<std::string> scans;

 private:
  class Table;
  struct Event {
    std::string table;
    std::optional<Change> change;  // Else the table was made, altered or dropped.
  };

  const bool unique_;
  std::map<std::string, Rows> prepared_;
  std::deque<Event> log_;
  std::map<std::string, ChangeSink*> sinks_;
  TableWatcher* watcher_ = nullptr;
};

struct ShardWorld {
  struct Host {
    Host(const Clock& clock, bool unique)
        : server(unique), fence(server, {}, clock), budget({}, clock) {}

    FakeServer server;
    FeedFence fence;
    Budget budget;
  };

  // Each of the servers a and b starts with the empty tables t0 and t1.
  explicit ShardWorld(GuardOptions options = {}, bool unique = true);
  ~ShardWorld();

  std::shared_ptr<Asked> Ask(int key, Way way = Way::kLookup);
  std::optional<FinishedRead> StartRead(Host& host);
  // Sends and completes that server's next read.
  void Read(Host& host);
  void SendFences();
  // Has the feeds follow what they do not, and resumes the searches that waited for that.
  void Follow();
  void RunTasks() { executor.RunAll(); }
  void Finish(const Asked& asked);
  Answer Get(int key, Way way = Way::kLookup);

  ManualClock clock;
  CacheMemory memory{SieveCache(1 << 20), SieveCache(1 << 20, SieveCache::Usually::kMissed)};
  Host a;
  Host b;
  ShardRouter::Made made;
  Guard& guard = *made.guard;
  Rebuilder rebuilder;
  ManualExecutor executor;
};

}  // namespace keysieve

#pragma once

#include <map>

#include "shard/shard_file.h"
#include "shard/shard_set.h"
#include "sync/builder.h"

namespace keysieve {

// Builds one filter from all shards of a guard, and beside it the keys of each. After a gap it
// scans only the shards that had one, into the filter that there is. Each shard is scanned as a
// TableBuilder scans its table.
//
// A row can move past a scan:
//   1. A fence passes. The scan has read shard B already.
//   2. The row is inserted into B, and deleted from A. The feed has not reported that yet.
//   3. The scan reads A, and the new filter is swapped in. It lacks the row.
//   4. A lookup that came before step 1 looks at that filter.
// So the filter is believed only after a fence that is sent after step 3, which brings the insert.
class ShardBuilder final : public Builder {
 public:
  // `file` is where its part of a snapshot goes.
  ShardBuilder(ShardSet& shards, std::string file)
      : shards_(shards), trust_(*shards.events().trust), file_(std::move(file)) {}

  Status Attach() override;
  void Detach() override { shards_.Detach(); }
  Status Build(const BuildPlan& plan) override;
  bool can_build_part() const override { return true; }
  bool HasNews() const override;
  Result<std::string> Bookmark() override;
  Status Restore(const Load& load, const std::stop_token& stop) override;

 private:
  // One build's progress.
  struct Pass {
    std::shared_ptr<Generation> next;  // Null if the present one gets the keys.
    bool has_filter = true;
    double rate = 0;                // Of each shard's keys.
    std::atomic<double> keys{0};    // So far. A scan of two passes counts half of one in each.
    std::atomic<uint64_t> rows{0};  // Of the shards that are done.
    Mutex mutex;
    std::map<std::shared_ptr<Shard>, Shard::Scan> scanned GUARDED_BY(mutex);
  };

  Status Follow(bool renew, const std::stop_token& stop);
  Status ScanShard(Shard& shard, Pass& pass, const BuildPlan& plan, const std::stop_token& stop);
  Status ReplayGroup(ShardGroup& group, const ShardFile::Database& saved, Pass& pass,
                     const std::stop_token& stop);
  // Returns what the filter still lacks. Fails if the old one is better.
  Result<std::optional<std::string>> Finish(Pass& pass, const std::function<void()>& before_swap);

  ShardSet& shards_;
  Trust& trust_;
  const std::string file_;
  std::string last_written_;
};

}  // namespace keysieve

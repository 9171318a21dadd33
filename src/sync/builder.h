#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "guard/change_feed.h"
#include "guard/guard.h"

namespace keysieve {

// What a Rebuilder gives to one build.
struct BuildPlan {
  // If not, only the tables that the filter lacks are scanned, and added to it.
  bool whole = true;
  // Gives null if the guard is to have no filter.
  std::function<Result<std::unique_ptr<KeySet>>(Source&)> new_key_set;
  // Gets the number of keys so far.
  std::function<void(uint64_t)> on_scanned;
  std::function<void()> before_swap;
  std::stop_token stop;
};

// How a guard's filter is made: from one table, or from shards. Its Rebuilder decides when, and
// makes one call at a time.
class Builder {
 public:
  struct Saved {
    std::shared_ptr<Generation> generation;
    std::string bookmark;
  };
  using Load = std::function<Result<Saved>()>;

  virtual ~Builder() = default;

  // Has the feeds follow the guard's tables, and gives the guard its source.
  virtual Status Attach() = 0;
  // The feed has begun to follow the guard's one table, after the guard had had so many `gaps`.
  virtual void OnFollowed(const std::shared_ptr<Source>& /*source*/, uint64_t /*gaps*/) {}
  virtual void Detach() = 0;

  virtual Status Build(const BuildPlan& plan) = 0;
  // Whether it takes a plan that is not `whole`.
  virtual bool can_build_part() const { return false; }
  // Whether it has something to repair that has no part in the faults so far, and need not wait.
  virtual bool HasNews() const { return false; }

  // What a snapshot needs besides the filter, which is copied after this call.
  virtual Result<std::string> Bookmark() = 0;
  // As a build, but a snapshot and a replay of the log take the place of the scan.
  virtual Status Restore(const Load& load, const std::stop_token& stop) = 0;
};

// Brings a snapshot's filter up to date with one table's part of the log.
struct ReplaySink : ChangeSink {
  explicit ReplaySink(Generation& to) : generation(to) {}
  void OnChanges(std::span<const Change> changes) override { generation.Apply(changes); }
  void OnGap(const std::string& reason) override { gap = Error{reason}; }

  Generation& generation;
  Status gap;
};

std::unique_ptr<Builder> NewTableBuilder(Guard& guard, ChangeFeed& feed);

}  // namespace keysieve

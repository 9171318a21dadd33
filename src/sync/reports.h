#pragma once

#include "guard/guard.h"

// How a guard's background work is going, as /v1/status and the metrics show it.
namespace keysieve {

struct RebuildReport {
  bool running = false;  // Or asked for.
  bool waiting = false;  // For another scan to end, here or on another node.
  uint64_t scanned = 0;
  uint64_t expected = 0;
  uint64_t failures = 0;
  std::optional<std::string> last_error;  // Cleared by a build that finishes.
  bool locked_out = false;                // That error is another session's lock on the table.
};

struct MirrorReport {
  enum class State { kStandby, kBuilding, kFresh, kFailing };
  static constexpr std::array<std::string_view, 4> kStateNames = {"standby", "building", "fresh",
                                                                  "failing"};
  State state = State::kStandby;
  uint64_t builds = 0;
  std::optional<std::string> problem;
};

struct PreloadReport {
  enum class State { kOff, kCold, kLoading, kWarm, kTooLarge };
  static constexpr std::array<std::string_view, 5> kStateNames = {"off", "cold", "loading", "warm",
                                                                  "too-large"};
  State state = State::kOff;
  uint64_t rows = 0;   // Of the load that is running, or else of the last one.
  uint64_t loads = 0;  // That reached the table's end.
};

struct ShardsReport {
  // A shard that keeps its guard from saying "absent". Without a table, it is all of a database.
  struct Trouble {
    std::string database;
    std::string table;
    bool loading = false;  // It only waits for its scan.
    std::string reason;
  };

  static constexpr size_t kMostListed = 20;

  std::vector<size_t> tables;  // In each of the guard's databases.
  size_t untrusted = 0;        // Of those.
  uint64_t routing_bytes = 0;
  std::vector<Trouble> attention;  // The first few.
};

struct GuardReport : GuardStatus {
  RebuildReport rebuild;
  PreloadReport preload;
  std::vector<MirrorReport> mirrors;  // In the order of the options.
  std::optional<ShardsReport> shards;
};

}  // namespace keysieve

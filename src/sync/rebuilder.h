#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "guard/guard.h"

namespace keysieve {

// Builds one guard's filter, first and whenever it is due again. One thread uses it, so a guard
// has one build at a time.
class Rebuilder {
 public:
  Rebuilder(Guard& guard, ChangeFeed& feed);

  // Opens the guard's table and has the feed follow it. The guard takes lookups only after this
  // has succeeded once.
  Status Attach() { return AttachAndCountLosses().status(); }

  // Builds if a build is due. Returns whether it tried.
  bool Step(const std::stop_token& stop = {});
  // Steps until a stop is requested.
  void Run(const std::stop_token& stop);

 private:
  Result<uint64_t> AttachAndCountLosses();
  std::optional<std::string> ReasonToBuild();
  Status Build(const std::stop_token& stop);
  Result<std::shared_ptr<Generation>> NewGeneration(Source& source, const std::stop_token& stop);
  void BackOff(Duration took);

  Guard& guard_;
  ChangeFeed& feed_;
  const Clock& clock_;
  RebuildReport report_;
  std::optional<WallTime> next_daily_;
  // Repairs and retries wait, so that a lasting fault does not keep the database scanning.
  TimePoint repair_after_ = TimePoint::min();
  Duration back_off_{0};
};

}  // namespace keysieve

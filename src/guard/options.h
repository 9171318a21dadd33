#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "filter/sizing.h"
#include "guard/mirror_options.h"
#include "guard/source.h"

namespace keysieve {

// As of when "absent" is true.
enum class Consistency {
  kStrict,   // The lookup's arrival.
  kBounded,  // At most max_staleness before it.
  kNoFeed,   // The last rebuild, plus announced keys.
};

struct GuardOptions {
  std::string name;
  TableSpec table;
  std::optional<FilterKind> filter = FilterKind::kBlocked;
  double false_positive_rate = 0.01;
  Duration ttl = std::chrono::hours(1);
  Duration null_ttl = std::chrono::minutes(5);
  Consistency consistency = Consistency::kStrict;
  Duration max_staleness = std::chrono::milliseconds(100);
  // After local midnight.
  std::optional<std::chrono::minutes> rebuild_at = std::chrono::hours(3);
  // What a check says of a malformed key: absent if true, else maybe.
  bool reject_malformed_keys = false;
  bool shadow = false;
  int audit_rate = 10;               // Keys a second.
  std::vector<std::string> aliases;  // For BF.* commands.
  std::vector<std::string> routes;   // For the gate.
  std::vector<MirrorOptions> mirrors;

  bool operator==(const GuardOptions&) const = default;
};

}  // namespace keysieve

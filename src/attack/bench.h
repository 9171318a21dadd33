#pragma once

#include <cstdint>
#include <string>

#include "attack/plan.h"
#include "base/result.h"

namespace keysieve {

struct BenchOptions {
  std::string guard;  // May be empty if the config has only one.
  AttackShape attack;
  uint64_t connections = 256;
  bool json = false;
};

// `keysieve bench`: sends one attack to four private daemons in turn, each with another strategy,
// and prints how they did. It changes nothing in the database. Fails if an answer was wrong.
Status Bench(const std::string& config_file, const BenchOptions& options);

}  // namespace keysieve

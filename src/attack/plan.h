#pragma once

#include <cstdint>
#include <vector>

#include "base/result.h"
#include "guard/source.h"

// Which keys `keysieve bench` asks for.
namespace keysieve {

struct AttackShape {
  uint64_t requests = 200'000;
  double absent_share = 0.8;
  bool zipf = false;  // The n-th most popular row is asked for 1/n as often as the first.
};

struct AttackPlan {
  bool IsReal(size_t key) const { return key < real_keys; }

  uint64_t table_rows = 0;
  int64_t highest = 0;    // Of the last parts of the table's keys, if they are integers.
  std::vector<Key> keys;  // The real ones first.
  size_t real_keys = 0;
  std::vector<uint32_t> requests;  // Indexes into `keys`.
};

// Scans the table for real keys, and makes up absent ones that look like them. Each absent key is
// asked for twice on average, so that a null cache has something to do. The same table gives the
// same plan.
Result<AttackPlan> PlanAttack(Source& source, const AttackShape& shape);

}  // namespace keysieve

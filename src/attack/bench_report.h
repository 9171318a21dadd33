#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "attack/bench.h"
#include "base/clock.h"
#include "guard/options.h"

// The figures of `keysieve bench`, and how they are printed.
namespace keysieve {

struct BenchRow {
  std::string strategy;
  double requests_per_second = 0;
  Duration p50{};
  Duration p99{};
  uint64_t keys_read = 0;
  uint64_t reads = 0;  // Statements.
  uint64_t fences = 0;
  uint64_t memory_bytes = 0;
  uint64_t unavailable = 0;
  uint64_t wrong = 0;
};

struct BenchReport {
  BenchOptions options;
  std::string guard;
  Consistency consistency = Consistency::kStrict;
  uint64_t table_rows = 0;
  std::vector<BenchRow> rows;
};

// To standard output, as a table or as JSON.
void PrintBenchReport(const BenchReport& report);

}  // namespace keysieve

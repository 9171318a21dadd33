#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "attack/plan.h"
#include "base/clock.h"
#include "base/result.h"
#include "guard/options.h"

// `keysieve bench`: its options, its figures, and how they are printed.
namespace keysieve {

struct BenchOptions {
  std::string guard;  // May be empty if the config has only one.
  AttackShape attack;
  uint64_t connections = 256;
  bool json = false;
};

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

// Sends one attack to four private daemons in turn, each with another strategy,
// and prints how they did. It changes nothing in the database. Fails if an answer was wrong.
Status Bench(const std::string& config_file, const BenchOptions& options);

}  // namespace keysieve

#include <array>
#include <boost/json.hpp>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "attack/bench.h"
#include "base/text.h"

namespace keysieve {
namespace {

namespace json = boost::json;

const char* ModeOf(const BenchReport& report) {
  if (report.consistency == Consistency::kNoFeed) return "no feed";
  return report.consistency == Consistency::kStrict ? "strict" : "bounded";
}

void PrintJson(const BenchReport& report) {
  json::array strategies;
  for (const BenchRow& row : report.rows) {
    strategies.push_back(
        json::object{{"name", row.strategy},
                     {"requests_per_second", std::llround(row.requests_per_second)},
                     {"p50_microseconds", row.p50.count() / 1000},
                     {"p99_microseconds", row.p99.count() / 1000},
                     {"keys_read", row.keys_read},
                     {"statements", row.reads + row.fences},
                     {"fences", row.fences},
                     {"memory_bytes", row.memory_bytes},
                     {"unavailable", row.unavailable},
                     {"wrong_answers", row.wrong}});
  }
  const AttackShape& attack = report.options.attack;
  std::cout << json::serialize(json::object{{"guard", report.guard},
                                            {"mode", ModeOf(report)},
                                            {"rows", report.table_rows},
                                            {"requests", attack.requests},
                                            {"absent", attack.absent_share},
                                            {"choice", attack.zipf ? "zipf" : "uniform"},
                                            {"connections", report.options.connections},
                                            {"strategies", std::move(strategies)}})
            << '\n';
}

void PrintLine(const std::string& strategy, const std::array<std::string, 9>& cells) {
  constexpr std::array kWidths = {11, 8, 8, 11, 12, 9, 10, 13, 7};
  std::cout << std::left << std::setw(18) << strategy << std::right;
  for (size_t i = 0; i < cells.size(); ++i)
    std::cout << ' ' << std::setw(kWidths[i] - 1) << cells[i];
  std::cout << '\n';
}

void PrintTable(const BenchReport& report) {
  const AttackShape& attack = report.options.attack;
  std::cout << "Guard " << report.guard << " (" << FormatCount(report.table_rows) << " rows, "
            << ModeOf(report) << "): " << FormatCount(attack.requests) << " requests on "
            << FormatCount(report.options.connections) << " connections, from a cold cache.\n"
            << FormatFixed(100 * attack.absent_share, 1) << "% are for absent keys; the others are "
            << (attack.zipf ? "Zipf" : "uniform") << ". Statements include the fences.\n\n";
  PrintLine("Strategy", {"Requests/s", "p50 ms", "p99 ms", "Keys read", "Statements", "Fences",
                         "Memory", "Unavailable", "Wrong"});
  for (const BenchRow& row : report.rows) {
    PrintLine(
        row.strategy,
        {FormatCount(std::llround(row.requests_per_second)),
         FormatFixed(1000 * Seconds(row.p50), 2), FormatFixed(1000 * Seconds(row.p99), 2),
         FormatCount(row.keys_read), FormatCount(row.reads + row.fences), FormatCount(row.fences),
         FormatBytes(row.memory_bytes), FormatCount(row.unavailable), FormatCount(row.wrong)});
  }
}

}  // namespace

void PrintBenchReport(const BenchReport& report) {
  report.options.json ? PrintJson(report) : PrintTable(report);
}

}  // namespace keysieve

// load PORT CONNECTIONS RATE: GETs each path of standard input from 127.0.0.1. A RATE above 0 is
// kept at random times. Prints the seconds that it took, and then a line for each path: its status,
// and its latency in microseconds.

#include <iostream>
#include <string>
#include <vector>

#include "attack/http_client.h"
#include "base/text.h"

int main(int argc, char** argv) {
  using namespace keysieve;
  if (argc != 4) return 2;
  const LoadOptions options{.address = {"127.0.0.1", ParseNumber<uint16_t>(argv[1]).value_or(0)},
                            .connections = ParseNumber<size_t>(argv[2]).value_or(1),
                            .rate = ParseNumber<double>(argv[3]).value_or(0),
                            .at_random_times = true};
  std::ios::sync_with_stdio(false);
  std::vector<std::string> targets;
  for (std::string line; std::getline(std::cin, line);) targets.push_back(line);

  const TimePoint start = SystemClock().Now();
  const auto exchanges = SendLoad(options, targets);
  if (!exchanges.ok()) {
    std::cerr << exchanges.error().message << '\n';
    return 1;
  }
  std::cout << Seconds(SystemClock().Now() - start) << '\n';
  for (const Exchange& exchange : *exchanges) {
    std::cout << exchange.status << ' ' << exchange.latency.count() / 1000 << '\n';
  }
}

#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "net/address.h"

// The load client of `keysieve bench` and the benchmarks.
namespace keysieve {

struct LoadOptions {
  Address address;
  std::string token;  // May be empty.
  size_t connections = 1;
  double rate = 0;  // Requests a second in all; 0 for as many as the server takes.
  std::function<void(size_t done)> progress;
};

struct Exchange {
  int status = 0;
  Duration latency{};  // From when the request was due.
};

// GETs each of `targets` once, on one thread. Each connection has one request under way at a time.
// Returns the exchanges in the order of the targets. Fails if a connection does.
Result<std::vector<Exchange>> SendLoad(const LoadOptions& options,
                                       std::span<const std::string> targets);

}  // namespace keysieve

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "net/address.h"

// How the demo, the admin commands, `keysieve bench` and the benchmarks talk to a daemon.
namespace keysieve {

struct HttpResponse {
  int status = 0;
  std::string source;  // The header Keysieve-Source.
  std::string body;
};

// A blocking connection to a keysieve daemon. Requests may be pipelined.
class HttpClient {
 public:
  // `timeout` bounds each step. `token` may be empty. With a `cert_file` it speaks TLS, and a
  // daemon that is not on loopback must have that very certificate. With a `tls_name` it speaks TLS
  // too, and takes a certificate for that name from one of the system's authorities.
  static Result<std::unique_ptr<HttpClient>> Connect(const Address& address,
                                                     const std::string& token, Duration timeout,
                                                     const std::string& cert_file = "",
                                                     const std::string& tls_name = "");
  virtual ~HttpClient() = default;

  // Queues a request. The next Receive() sends it.
  virtual void Send(std::string_view method, std::string_view target, std::string_view body) = 0;
  virtual Result<HttpResponse> Receive() = 0;
};

struct LoadOptions {
  Address address;
  std::string token;  // May be empty.
  size_t connections = 1;
  double rate = 0;               // Requests a second in all; 0 for as many as the server takes.
  bool at_random_times = false;  // At that rate on average, as independent users come.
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

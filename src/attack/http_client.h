#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "net/address.h"

// How the demo and the admin commands talk to a daemon.
namespace keysieve {

struct HttpResponse {
  int status = 0;
  std::string source;  // The header Keysieve-Source.
  std::string body;
};

// A blocking connection to a keysieve daemon. Requests may be pipelined.
class HttpClient {
 public:
  // `timeout` bounds each step. `token` may be empty.
  static Result<std::unique_ptr<HttpClient>> Connect(const Address& address,
                                                     const std::string& token, Duration timeout);
  ~HttpClient();

  // Queues a request without a body. The next Receive() sends it.
  void Send(std::string_view method, std::string_view target);
  Result<HttpResponse> Receive();

 private:
  struct Stream;
  explicit HttpClient(std::unique_ptr<Stream> stream);

  const std::unique_ptr<Stream> stream_;
};

}  // namespace keysieve

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

// Turns a connection's bytes into requests for the HTTP session. It does no I/O.
namespace keysieve {

struct HttpLimits {
  size_t header_bytes = 64 << 10;
  size_t body_bytes = 8 << 20;
};

struct HttpRequest {
  std::string method;
  std::string target;  // Without the scheme and host, if the client sent those.
  std::string fields;  // "name:value\n" for each header.
  std::string body;
  bool http_1_0 = false;
  bool keep_alive = true;

  // Removes the first line from what is left of `fields`, and returns its name and value.
  static std::pair<std::string_view, std::string_view> TakeField(std::string_view& rest);
  // The first header of that name, in any case.
  std::optional<std::string_view> Header(std::string_view name) const;
  // The last entry of a list, which may be spread over several headers. Empty if there is none.
  std::string_view LastEntry(std::string_view name) const;
};

// Parses a stream of HTTP/1 requests. It does no I/O, and keeps no pointer into its input.
class HttpParser {
 public:
  enum class Event {
    kNone,
    kHeaders,  // The request is known but for its body, which is still to come.
    kRequest,
    kError,  // The stream cannot be read any further.
  };
  struct Progress {
    size_t used = 0;  // The rest must be passed again; with more, if this is 0.
    Event event = Event::kNone;
  };

  explicit HttpParser(const HttpLimits& limits = {});
  ~HttpParser();

  Progress Parse(std::string_view input);

  // Valid from kHeaders or kRequest until the call that starts the next request.
  const HttpRequest& request() const;
  // Ends request(), and frees what a large one took.
  void Clear();
  // The bytes used so far of an unfinished request.
  size_t held_bytes() const { return held_bytes_; }

  // After kError.
  int error_status() const { return error_status_; }
  const std::string& error() const { return error_; }

 private:
  struct Message;
  Progress Fail(int status, std::string message);

  const HttpLimits limits_;
  const std::unique_ptr<Message> message_;
  size_t held_bytes_ = 0;
  int error_status_ = 0;
  std::string error_;
};

// Decodes %XX. A plus sign stays one.
Result<std::string> PercentDecode(std::string_view text);

}  // namespace keysieve

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "protocol/http_parser.h"

namespace keysieve {

// What a request decides about its reply.
struct HttpFraming {
  bool head = false;  // Send no body.
  bool keep_alive = false;
  bool http_1_0 = false;
};

struct HttpHead {
  int status = 200;
  std::string_view headers;  // Whole lines, none of which holds a client's text.
  std::string_view content_type = "application/json";
};

// Appends a reply whose body is the concatenation of `body`.
void WriteHttpReply(std::string& out, const HttpFraming& framing, const HttpHead& head,
                    std::initializer_list<std::string_view> body);

// The same without the body, which the caller appends unless `framing` says otherwise.
void WriteHttpHead(std::string& out, const HttpFraming& framing, const HttpHead& head,
                   size_t length);

// The body {"error": message}. A message that is not UTF-8 loses its bytes above ASCII.
std::string ErrorBody(std::string_view message);

}  // namespace keysieve

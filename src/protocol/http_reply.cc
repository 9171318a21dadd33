#include "protocol/http_reply.h"

#include <algorithm>
#include <boost/beast/http/status.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"

namespace keysieve {

void WriteHttpReply(std::string& out, const HttpFraming& framing, const HttpHead& head,
                    std::initializer_list<std::string_view> body) {
  size_t length = 0;
  for (const std::string_view part : body) length += part.size();
  WriteHttpHead(out, framing, head, length);
  if (framing.head) return;
  for (const std::string_view part : body) out += part;
}

void WriteHttpHead(std::string& out, const HttpFraming& framing, const HttpHead& head,
                   size_t length) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(static_cast<http::status>(head.status));
  out.append("HTTP/1.1 ").append(std::to_string(head.status)) += ' ';
  out.append(reason.data(), reason.size());
  out.append("\r\nContent-Type: ").append(head.content_type);
  out.append("\r\nContent-Length: ").append(std::to_string(length));
  // A 404 may be cached unless told otherwise, and a cached one would deny a new row.
  out.append("\r\nCache-Control: no-store\r\n").append(head.headers);
  if (!framing.keep_alive) {
    out += "Connection: close\r\n";
  } else if (framing.http_1_0) {
    out += "Connection: keep-alive\r\n";
  }
  out += "\r\n";
}

std::string ErrorBody(std::string_view message) {
  std::string text(message);
  if (!IsUtf8(text)) std::ranges::replace_if(text, [](char c) { return (c & 0x80) != 0; }, '?');
  return Cat("{\"error\":", boost::json::serialize(boost::json::string_view(text)), "}");
}

}  // namespace keysieve

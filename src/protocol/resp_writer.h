#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.h"

namespace keysieve {

// Appends values in RESP2 or RESP3.
class RespWriter {
 public:
  RespWriter(std::string& out, bool resp3) : out_(out), resp3_(resp3) {}

  // `text` must be one line.
  void Simple(std::string_view text) { out_.append("+").append(text).append("\r\n"); }
  // `message` starts with a code such as ERR, and may quote a client.
  void Fail(std::string_view message) { out_ += Cat("-", Printable(message), "\r\n"); }
  void Integer(uint64_t value) { Line(':', value); }
  void Nil() { out_ += resp3_ ? "_\r\n" : "$-1\r\n"; }
  void Bulk(std::string_view bytes) {
    Line('$', bytes.size());
    out_.append(bytes).append("\r\n");
  }

  // `count` booleans, which `next` gives one by one.
  template <typename Next>
  void Booleans(size_t count, Next next) {
    const char marker = resp3_ ? '#' : ':';
    const char* const letters = resp3_ ? "ft" : "01";
    out_.resize(out_.size() + 4 * count);
    for (char *end = out_.data() + out_.size(), *at = end - 4 * count; at != end; at += 4) {
      at[0] = marker;
      at[1] = letters[next() ? 1 : 0];
      at[2] = '\r';
      at[3] = '\n';
    }
  }

  // The elements follow; a map's, as key and value in turn.
  void Array(size_t count) { Line('*', count); }
  void Map(size_t pairs) { resp3_ ? Line('%', pairs) : Array(2 * pairs); }

  bool resp3() const { return resp3_; }

 private:
  void Line(char marker, uint64_t number) {
    (out_ += marker).append(std::to_string(number)).append("\r\n");
  }

  std::string& out_;
  const bool resp3_;
};

}  // namespace keysieve

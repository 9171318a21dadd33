#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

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

  // Each of `values` is 0 or 1.
  void Booleans(std::span<const uint8_t> values) {
    const char* const words = resp3_ ? "#f\r\n#t\r\n" : ":0\r\n:1\r\n";
    if (values.size() == 1) {
      out_.append(words + 4 * values[0], 4);
      return;
    }
    out_.resize(out_.size() + 4 * values.size());
    char* at = out_.data() + out_.size() - 4 * values.size();
#pragma GCC unroll 4
    for (const uint8_t value : values) std::memcpy(std::exchange(at, at + 4), words + 4 * value, 4);
  }

  // The elements follow; a map's, as key and value in turn.
  void Array(size_t count) { Line('*', count); }
  void Map(size_t pairs) { resp3_ ? Line('%', pairs) : Array(2 * pairs); }

  std::string& out() const { return out_; }
  bool resp3() const { return resp3_; }

 private:
  void Line(char marker, uint64_t number) {
    (out_ += marker).append(std::to_string(number)).append("\r\n");
  }

  std::string& out_;
  const bool resp3_;
};

}  // namespace keysieve

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keysieve {

// Writes what ByteReader reads.
class ByteWriter {
 public:
  ByteWriter& Bytes(std::string_view bytes) {
    out_ += bytes;
    return *this;
  }
  ByteWriter& Sized(std::string_view bytes) { return Little(bytes.size(), 4).Bytes(bytes); }

  ByteWriter& Little(uint64_t value, int width = 8) {
    for (int i = 0; i < width; ++i) out_ += static_cast<char>(value >> (8 * i));
    return *this;
  }
  ByteWriter& Big(uint64_t value, int width) {
    for (int i = width; i-- > 0;) out_ += static_cast<char>(value >> (8 * i));
    return *this;
  }

  const std::string& bytes() const { return out_; }

 private:
  std::string out_;
};

}  // namespace keysieve

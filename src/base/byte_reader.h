#pragma once

#include <cstdint>
#include <string_view>

namespace keysieve {

// Reads a binary format, and never past its end. After a read that does not fit, ok() is false and
// all reads give zeros or nothing, so a caller may check once, before it acts.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  size_t remaining() const { return rest_.size(); }

  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  std::string_view Bytes(uint64_t count) {
    if (count > rest_.size()) Fail();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  void Skip(uint64_t count) { Bytes(count); }
  std::string_view Rest() { return Bytes(rest_.size()); }

  // Bytes after their count, which takes four.
  std::string_view Sized() { return Bytes(Little(4)); }
  uint8_t Byte() { return static_cast<uint8_t>(Little(1)); }

  // Unsigned integers of up to eight bytes.
  uint64_t Little(uint64_t width) {
    const std::string_view bytes = Bytes(width);
    uint64_t value = 0;
    for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }
  uint64_t Big(uint64_t width) {
    uint64_t value = 0;
    for (const char byte : Bytes(width)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace keysieve

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "key/weight_table.h"

namespace keysieve {

// How a text column compares its values. Each database picks one for its KeyCodec. It is data, so
// that other processes can apply it too.
struct TextRule {
  // The values are stored in file mirrors.
  enum class Order : uint8_t {
    kUnknown = 0,
    kBytes = 1,
    kUnpadded = 2,       // Bytes, without trailing spaces.
    kAsciiCaseless = 3,  // Up to the first zero byte, and then by length.
    kWeights = 4,
  };

  // Appends the normal form of UTF-8 `text` to `id`, or returns false if it is not known for sure.
  bool operator()(std::string_view text, std::string& id) const;

  void Write(ByteWriter& out) const;
  // Takes all that is left.
  static TextRule Read(ByteReader& in);

  Order order = Order::kBytes;
  bool inexact_with_trailing_space = false;
  bool inexact_with_noncharacters = false;  // U+FFFE and U+FFFF.
  std::shared_ptr<const WeightTable> weights;
};

}  // namespace keysieve

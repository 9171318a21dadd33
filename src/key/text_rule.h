#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

namespace keysieve {

// A collation as the weight of each character, which MySQL's folder fills and a TextRule applies.
// That works only where a character's weight does not depend on its neighbours.
class WeightTable {
 public:
  static constexpr uint32_t kPlaneSize = 0x10000;
  static constexpr uint32_t kPlanes = 17;

  // The other characters of its plane are then taken to be outside the charset, until they are set.
  void Set(uint32_t point, std::string_view weight);
  // Whether a space has a weight, as the calls below require.
  bool usable() const;

  // Appends the weights of UTF-8 `text`. Returns false if the result cannot be relied on.
  bool Weigh(std::string_view text, std::string& id) const;
  // Whether the charset has all the characters of UTF-8 `text`.
  bool CanHold(std::string_view text) const;

  void Write(ByteWriter& out) const;
  void Read(ByteReader& in);

  bool pads = false;
  bool has_contractions = false;
  // Of the planes in which nothing was set: whether the charset has them, and their one weight, if
  // they do not each have their own.
  bool has_all_planes = false;
  std::optional<std::string> weight_elsewhere;

 private:
  struct Span {
    uint32_t start = 0;
    uint16_t length = 0;
    bool exists = false;
  };

  std::optional<std::string_view> WeightOf(uint32_t point, std::string& scratch) const;

  std::vector<std::vector<Span>> planes_{kPlanes};  // Into weights_.
  std::string weights_;
};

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

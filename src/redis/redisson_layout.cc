#include "redis/redisson_layout.h"

#include <highwayhash/highwayhash.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>
#include <numbers>

#include "base/byte_writer.h"
#include "base/text.h"

namespace keysieve::redis::redisson {
namespace {

using Codec = MirrorOptions::Codec;
using JavaType = MirrorOptions::JavaType;

std::u16string ToUtf16(std::string_view text) {
  return boost::locale::conv::utf_to_utf<char16_t>(text.data(), text.data() + text.size());
}

// UTF-8 of each UTF-16 unit, surrogates too. Java's modified form also takes two bytes for zero.
void AppendUnits(ByteWriter& out, const std::u16string& units, bool modified) {
  for (const uint64_t unit : units) {
    if (unit < 0x80 && (unit != 0 || !modified)) {
      out.Big(unit, 1);
    } else if (unit < 0x800) {
      out.Big(0xc080 | (unit >> 6) << 8 | (unit & 0x3f), 2);
    } else {
      out.Big(0xe08080 | (unit >> 12) << 16 | (unit >> 6 & 0x3f) << 8 | (unit & 0x3f), 3);
    }
  }
}

// Seven bits a byte, but eight in the ninth.
void AppendVarint(ByteWriter& out, uint64_t value) {
  for (int i = 0; i < 8 && value >= 0x80; ++i, value >>= 7) out.Big(0x80 | value, 1);
  out.Big(value, 1);
}

std::string Kryo(std::string_view text) {
  const std::u16string units = ToUtf16(text);
  ByteWriter out;
  out.Big(0x03, 1);
  if (units.size() >= 2 && units.size() <= 32 && units.size() == text.size()) {
    return out.Bytes(text.substr(0, text.size() - 1)).Big(0x80 | text.back(), 1).bytes();
  }
  const uint64_t length = units.size() + 1;
  out.Big(0x80 | (length >= 0x40 ? 0x40 : 0) | (length & 0x3f), 1);
  if (length >= 0x40) AppendVarint(out, length >> 6);
  AppendUnits(out, units, /*modified=*/false);
  return out.bytes();
}

std::string Kryo(int64_t value, JavaType type) {
  ByteWriter out;
  out.Big(type == JavaType::kLong ? 0x09 : 0x02, 1);
  AppendVarint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  return out.bytes();
}

std::string Marshalling(std::string_view text) {
  const std::u16string units = ToUtf16(text);
  ByteWriter out;
  if (units.empty()) return out.Big(0x043d, 2).bytes();
  const bool is_short = units.size() <= 256;
  out.Big(is_short ? 0x043e : 0x043f, 2).Big(units.size(), is_short ? 1 : 2);
  AppendUnits(out, units, /*modified=*/true);
  return out.bytes();
}

std::string Marshalling(int64_t value, JavaType type) {
  const bool is_long = type == JavaType::kLong;
  return ByteWriter().Big(is_long ? 0x044c : 0x044b, 2).Big(value, is_long ? 8 : 4).bytes();
}

}  // namespace

Result<Shape> ShapeFor(uint64_t capacity, double rate) {
  using std::numbers::ln2;
  const auto keys = static_cast<double>(capacity);
  const double bits = std::trunc(-keys * std::log(rate) / (ln2 * ln2));
  if (!(bits >= 1 && bits <= kMaxBits)) {
    return Error{Cat("a Redisson filter has from 1 to ", FormatCount(kMaxBits),
                     " bits; change the capacity or the false-positive rate")};
  }
  return Shape{static_cast<uint64_t>(bits),
               static_cast<uint64_t>(std::max(1.0, std::round(bits / keys * ln2)))};
}

std::string ConfigKeyOf(const std::string& name) {
  return name.find('{') == std::string::npos ? Cat("{", name, "}:config") : name + ":config";
}

std::optional<std::string> EncodeKey(std::string_view spelling, Codec codec, JavaType type) {
  if (type == JavaType::kString) {
    if (codec == Codec::kString) return std::string(spelling);
    return codec == Codec::kKryo5 ? Kryo(spelling) : Marshalling(spelling);
  }
  const auto value = ParseNumber<int64_t>(spelling);
  if (!value || (type == JavaType::kInteger && !std::in_range<int32_t>(*value)))
    return std::nullopt;
  if (codec == Codec::kString) return Cat(*value);
  return codec == Codec::kKryo5 ? Kryo(*value, type) : Marshalling(*value, type);
}

std::array<uint64_t, 2> HashOf(std::string_view encoded) {
  alignas(32) static constexpr highwayhash::HHKey kKey = {0x9e3779b97f4a7c15, 0xf39cc0605cedc834,
                                                          0x1082276bf3a27251, 0xf86c6a11d0c18e95};
  highwayhash::HHStateT<HH_TARGET> state(kKey);
  highwayhash::HHResult128 hash;
  highwayhash::HighwayHashT(&state, encoded.data(), encoded.size(), &hash);
  return {hash[0], hash[1]};
}

void AppendPositions(std::string_view encoded, const Shape& shape,
                     std::vector<uint64_t>& positions) {
  const std::array<uint64_t, 2> halves = HashOf(encoded);
  uint64_t hash = halves[0];
  for (uint64_t i = 0; i < shape.hashes; ++i) {
    positions.push_back((hash & INT64_MAX) % shape.bits);
    hash += halves[i % 2 == 0 ? 1 : 0];
  }
}

}  // namespace keysieve::redis::redisson

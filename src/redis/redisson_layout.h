#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "guard/options.h"

// How Redisson's RBloomFilter, from 3.6.0 on, turns a key into bits.
namespace keysieve::redis::redisson {

inline constexpr uint64_t kMaxBits = 4'294'967'294;

struct Shape {
  uint64_t bits = 0;
  uint64_t hashes = 0;

  bool operator==(const Shape&) const = default;
};

Result<Shape> ShapeFor(uint64_t capacity, double rate);

// The name of the hash that holds a filter's settings.
std::string ConfigKeyOf(const std::string& name);

// What the client's codec makes of a key. Empty if no value of that Java type is spelled so.
std::optional<std::string> EncodeKey(std::string_view spelling, MirrorOptions::Codec codec,
                                     MirrorOptions::JavaType type);

std::array<uint64_t, 2> HashOf(std::string_view encoded);

// Appends the key's bits, numbered as SETBIT does.
void AppendPositions(std::string_view encoded, const Shape& shape,
                     std::vector<uint64_t>& positions);

}  // namespace keysieve::redis::redisson

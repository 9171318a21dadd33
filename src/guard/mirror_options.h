#pragma once

#include <cstdint>
#include <string>

namespace keysieve {

// A copy of a guard's filter that others read without asking keysieve.
struct MirrorOptions {
  enum class Layout { kRedisBloom, kRedisson, kFile };
  enum class Codec { kString, kKryo5, kMarshalling };
  enum class JavaType { kString, kLong, kInteger };

  Layout layout = Layout::kRedisBloom;
  std::string name;       // Its key, or its path.
  uint64_t capacity = 0;  // 0 adopts what the clients created.
  double rate = 0.01;
  Codec codec = Codec::kString;
  JavaType java_type = JavaType::kString;

  bool operator==(const MirrorOptions&) const = default;
};

}  // namespace keysieve

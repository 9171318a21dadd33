#pragma once

#include <xxhash.h>

#include <string_view>

#include "base/random.h"

namespace keysieve {

// The hash for in-memory maps of ids. Its seed is secret, because those who send keys are hostile.
struct IdHash {
  using is_avalanching = void;

  size_t operator()(std::string_view id) const {
    static const uint64_t kSeed = RandomSeed();
    return XXH3_64bits_withSeed(id.data(), id.size(), kSeed);
  }
};

}  // namespace keysieve

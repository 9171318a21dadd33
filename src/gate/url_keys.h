#pragma once

#include <span>
#include <string>
#include <vector>

#include "gate/route_pattern.h"
#include "key/key.h"

// From what a URL says to the keys that must all be absent before it is denied. The gate and the
// checks of the clients' middleware share this.
namespace keysieve {

inline constexpr size_t kMostKeysOfAUrl = 256;

// What a URL may mean by one part of the key.
struct Choice {
  size_t size() const { return texts.size() + meanings.size(); }
  const std::string& operator[](size_t i) const {
    return i < texts.size() ? texts[i] : meanings[i - texts.size()];
  }

  std::vector<std::string> texts;  // As the URL has them.
  bool well_formed;
  std::vector<std::string> meanings;  // What else the column may hold for them.
};

Choice Choose(const KeyCodec& codec, bool rejects_malformed, Readings readings);

// Adds a key for each way to make one choice for each part. Returns false if it had to leave some
// out, as too many or too long.
bool AddKeys(std::span<const Choice> parts, std::vector<std::string>& keys);

}  // namespace keysieve

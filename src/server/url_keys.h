#pragma once

#include <span>
#include <string>
#include <vector>

#include "guard/check.h"
#include "protocol/route_pattern.h"

// From what a URL says to the keys that must all be absent before it is denied. The gate and the
// checks of the clients' middleware share this.
namespace keysieve {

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

// Adds a key for each way to make one choice for each part. Returns false if the URL must pass
// without waiting for the check.
bool AddKeys(std::span<const Choice> parts, Guard& guard, Check& check);

}  // namespace keysieve

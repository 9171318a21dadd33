#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "key/key.h"

namespace keysieve {

// An application may not store a key as its URLs have it. Adds the keys that `text` may stand for
// in that column, besides the one that the codec makes of it. Each is written as the codec takes
// it, and is not added twice.
void AddOtherMeanings(const KeyCodec& column, std::string_view text,
                      std::vector<std::string>& keys);

// Adds those too, and each well-formed key that an application or its database may make of `text`,
// as of "7x". Returns false if that is nothing like a key.
bool AddLooseMeanings(const KeyCodec& column, std::string_view text,
                      std::vector<std::string>& keys);

}  // namespace keysieve

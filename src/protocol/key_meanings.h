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

}  // namespace keysieve

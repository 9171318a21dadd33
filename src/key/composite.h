#pragma once

#include <span>
#include <vector>

#include "key/key.h"

// Keys of several columns. Above the databases such a key is one Key, with one id and one spelling.
// With one part, each of these functions gives what it is given.
namespace keysieve {

inline constexpr size_t kMaxKeyParts = 16;

// Joins by ':', with '%' and ':' percent-encoded in all parts but the last.
std::string JoinSpellings(std::span<const std::string> parts);
Result<std::vector<std::string>> SplitSpelling(std::string_view text, size_t parts);

Key JoinKeys(std::span<const Key> parts);
// Each part is as exact as the whole.
std::vector<Key> SplitKey(const Key& key, size_t parts);

}  // namespace keysieve

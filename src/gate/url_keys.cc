#include "gate/url_keys.h"

#include <algorithm>

#include "gate/key_meanings.h"
#include "key/composite.h"

namespace keysieve {
namespace {

// PHP and MySQL take "7-red" for 7.
void AddLeadingDigits(const std::vector<std::string>& texts, std::vector<std::string>& keys) {
  for (const std::string& text : texts) {
    std::string digits = text.substr(0, text.find_first_not_of("0123456789"));
    if (digits.empty() || std::ranges::find(keys, digits) != keys.end()) continue;
    keys.push_back(std::move(digits));
  }
}

}  // namespace

Choice Choose(const KeyCodec& codec, bool rejects_malformed, Readings readings) {
  const auto malformed = [&](const std::string& text) {
    Key key;
    return text.size() <= kMaxKeyBytes && !codec.Parse(text, key).ok();
  };
  std::vector<std::string> meanings;
  for (const std::string& text : readings.certain) AddOtherMeanings(codec, text, meanings);
  std::vector<std::string> keys = std::move(readings.certain);
  const bool well_formed = std::ranges::none_of(keys, malformed);
  std::vector<std::string> dropped;
  for (std::string& text : readings.possible) {
    AddOtherMeanings(codec, text, meanings);
    (malformed(text) ? dropped : keys).push_back(std::move(text));
  }
  if (keys.empty()) return {std::move(dropped), false, std::move(meanings)};
  if (codec.is_integer() && !rejects_malformed) AddLeadingDigits(dropped, keys);
  return {std::move(keys), well_formed, std::move(meanings)};
}

bool AddKeys(std::span<const Choice> parts, std::vector<std::string>& keys) {
  size_t count = 1;
  for (const Choice& part : parts) count = std::min(count * part.size(), kMostKeysOfAUrl + 1);
  bool all = count <= kMostKeysOfAUrl;
  std::vector<std::string> texts(parts.size());
  for (size_t way = 0; way < std::min(count, kMostKeysOfAUrl); ++way) {
    for (size_t i = 0, rest = way; i < texts.size(); rest /= parts[i++].size())
      texts[i] = parts[i][rest % parts[i].size()];
    std::string key = JoinSpellings(texts);
    all &= key.size() <= kMaxKeyBytes;
    if (key.size() <= kMaxKeyBytes) keys.push_back(std::move(key));
  }
  return all;
}

}  // namespace keysieve

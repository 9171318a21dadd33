#include "server/url_keys.h"

#include <algorithm>

#include "key/composite.h"
#include "protocol/key_meanings.h"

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

// Whether a check would pass it as things stand.
bool SeemsPresent(Guard& guard, const std::string& text) {
  const auto view = guard.trust().view();
  Key key;
  if (!view->source->codec().Parse(text, key).ok()) return !guard.options().reject_malformed_keys;
  uint8_t in_filter = 1;
  if (view->generation) view->generation->MayContain(std::span<const Key>(&key, 1), &in_filter);
  return in_filter != 0 &&
         !(view->generation && view->caches->HasNull(key.id, guard.context().clock.Now()));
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

bool AddKeys(std::span<const Choice> parts, Guard& guard, Check& check) {
  constexpr size_t kMostKeys = 256;
  size_t count = 1;
  bool has_meanings = false;
  for (const Choice& part : parts) {
    count *= part.size();
    has_meanings |= !part.meanings.empty();
    if (count > kMostKeys) return false;
  }
  std::vector<std::string> texts(parts.size());
  const auto key_of = [&](size_t way) {
    for (size_t i = 0; i < texts.size(); way /= parts[i++].size())
      texts[i] = parts[i][way % parts[i].size()];
    return JoinSpellings(texts);
  };
  // The other meanings of a real row are absent, and would make each of its requests wait for a
  // fence. Its own is checked alone, to be counted and to be learned if it is a false positive.
  for (size_t way = 0; has_meanings && way < count; ++way) {
    const std::string key = key_of(way);
    if (!SeemsPresent(guard, key)) continue;
    if (check.AddKey(key).ok()) check.Start();
    return false;
  }
  for (size_t way = 0; way < count; ++way) {
    if (!check.AddKey(key_of(way)).ok()) return false;
  }
  return true;
}

}  // namespace keysieve

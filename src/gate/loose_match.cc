#include "gate/loose_match.h"

#include <algorithm>

#include "gate/key_meanings.h"
#include "gate/spellings.h"

namespace keysieve {

// Where a number ends depends on who reads it, and its first digits are often a real key. So only
// the longest counts: that of "9e+05" is 900000, although to some that is "9e 05".
bool LooseMatches::Match::Add(std::span<const KeyCodec> codecs,
                              const std::vector<Readings>& readings) {
  parts.resize(codecs.size());
  numbers.resize(codecs.size());
  holds_key.resize(codecs.size(), gated->guard->options().reject_malformed_keys);
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [certain, possible, cut_short] = readings[i];
    const bool is_number = codecs[i].is_integer() && !certain.empty();
    std::vector<std::string> texts = certain;
    if (!is_number) texts.insert(texts.end(), possible.begin(), possible.end());
    std::erase(texts, kScript);
    if (std::ranges::any_of(texts, IsConventionalPage)) return false;
    bool holds = cut_short;
    std::vector<std::string> found;
    for (const std::string& text : texts)
      holds |= AddLooseMeanings(codecs[i], text, is_number ? found : parts[i].texts);
    holds_key[i] = holds_key[i] || holds;
    if (!found.empty() && found[0].size() > numbers[i].size()) numbers[i] = found[0];
  }
  return true;
}

void LooseMatches::Add(const RoutePattern& pattern, GatedGuard& gated,
                       const std::vector<Readings>& readings) {
  const auto view = gated.guard->trust().view();
  const auto codecs = view->source->codec().parts();
  is_page_ = is_page_ || pattern.is_exception() ||
             readings.size() != codecs.size() ||  // The table is not open yet.
             !matches_.try_emplace(&pattern, Match{&gated}).first->second.Add(codecs, readings);
}

void LooseMatches::AddMeaningsTo(std::vector<Meaning>& meanings) && {
  std::vector<RouteKeys> found;
  for (auto& [pattern, match] : matches_) {
    if (is_page_ || std::ranges::count(match.holds_key, false) > 0) continue;
    for (size_t i = 0; i < match.parts.size(); ++i) {
      if (!match.numbers[i].empty()) match.parts[i].texts.push_back(match.numbers[i]);
    }
    AddKeys(match.parts,
            found.emplace_back(RouteKeys{pattern->parameter_names(), {match.gated}}).keys.texts);
  }
  AddMeanings(std::move(found), /*sure=*/false, meanings);
}

}  // namespace keysieve

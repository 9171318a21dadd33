#include "gate/meaning.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "gate/url_keys.h"

namespace keysieve {

void Meaning::Add(GatedGuard* gated, std::vector<std::string> texts) {
  const auto keys = std::ranges::find(by_guard, gated, &Keys::gated);
  if (keys == by_guard.end()) return by_guard.push_back({gated, std::move(texts)});
  for (std::string& text : texts) {
    if (keys->texts.size() >= kMostKeysOfAUrl) {
      sure = false;
    } else if (std::ranges::count(keys->texts, text) == 0) {
      keys->texts.push_back(std::move(text));
    }
  }
}

size_t Meaning::size() const {
  size_t count = 0;
  for (const Keys& keys : by_guard) count += keys.texts.size();
  return count;
}

GatedGuard& Meaning::strictest() const {
  const auto rate = [](const Keys& keys) {
    return std::pair(keys.gated->allowance->rate(), !keys.gated->guard->options().table.indexed);
  };
  return *std::ranges::min_element(by_guard, {}, rate)->gated;
}

void AddMeanings(std::vector<RouteKeys> found, bool sure, std::vector<Meaning>& meanings) {
  if (found.empty()) return;
  const bool differ =
      std::ranges::count(found, found[0].parameters, &RouteKeys::parameters) < std::ssize(found);
  std::map<std::string_view, Meaning> by_parameters;
  Meaning& all = meanings.emplace_back(Meaning{.sure = sure});
  for (auto& [parameters, keys] : found) {
    if (differ && !parameters.empty()) by_parameters[parameters].Add(keys.gated, keys.texts);
    all.Add(keys.gated, std::move(keys.texts));
  }
  for (auto& [parameters, meaning] : by_parameters) meanings.push_back(std::move(meaning));
}

bool IsConventionalPage(std::string_view key) {
  return EqualsIgnoringCase(key, "new") || EqualsIgnoringCase(key, "create");
}

}  // namespace keysieve

#include "gate/routes.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "gate/key_meanings.h"
#include "gate/spellings.h"
#include "gate/url.h"
#include "gate/url_keys.h"

namespace keysieve {
namespace {

// Frameworks put these pages where a key would be, without their users ever typing the route.
bool IsConventionalPage(std::string_view key) {
  return EqualsIgnoringCase(key, "new") || EqualsIgnoringCase(key, "create");
}

struct Match {
  bool well_formed() const { return std::ranges::all_of(parts, &Choice::well_formed); }

  GatedGuard* gated;
  std::vector<Choice> parts;
};

// Null if it may be a page, or the table is not open yet.
std::optional<Match> MatchFor(GatedGuard& gated, std::vector<Readings> readings) {
  const auto view = gated.guard->trust().view();
  const auto codecs = view->source->codec().parts();
  if (readings.size() != codecs.size()) return std::nullopt;
  const auto may_be_page = [](std::string_view text) {
    return IsConventionalPage(text.substr(0, text.find('.'))) || text.starts_with(kScript);
  };
  Match match{&gated};
  for (size_t i = 0; i < codecs.size(); ++i) {
    match.parts.push_back(
        Choose(codecs[i], gated.guard->options().reject_malformed_keys, std::move(readings[i])));
    if (std::ranges::any_of(match.parts[i].texts, may_be_page)) return std::nullopt;
  }
  return match;
}

// /coupons/7.json is not a malformed /coupons/{key} if the guard has /coupons/{key}.json too.
bool Explains(const Match& other, const Match& malformed) {
  const auto extends = [](const Choice& part, const Choice& others) {
    return part.texts.size() == 1 && part.texts[0].starts_with(others.texts[0]);
  };
  return other.gated == malformed.gated && other.well_formed() &&
         std::ranges::equal(malformed.parts, other.parts, extends);
}

// Leaves what a malformed part may mean as bytes. Returns false if no key is left.
bool DropMalformed(Match& match) {
  for (Choice& part : match.parts) {
    if (!part.well_formed) part.texts.clear();
  }
  return std::ranges::count(match.parts, size_t{0}, &Choice::size) == 0;
}

// Null unless each match gives keys that can be judged.
std::optional<Meaning> SureMeaning(std::vector<Match>& matches) {
  Meaning meaning{.sure = true};
  for (Match& match : matches) {
    if (!match.well_formed()) {
      const auto explains = [&](const Match& other) { return Explains(other, match); };
      if (std::ranges::any_of(matches, explains)) {
        if (!DropMalformed(match)) continue;
      } else if (!match.gated->guard->options().reject_malformed_keys) {
        return std::nullopt;
      }
    }
    std::vector<std::string> keys;
    if (!AddKeys(match.parts, keys)) return std::nullopt;
    meaning.Add(match.gated, std::move(keys));
  }
  return meaning.by_guard.empty() ? std::nullopt : std::optional(std::move(meaning));
}

// What one route has found in the readings of a URL that go together.
struct LooseMatch {
  // Returns false if it may be a page.
  bool Add(std::span<const KeyCodec> codecs, const std::vector<Readings>& readings);

  GatedGuard* gated;
  std::vector<Choice> parts;
  std::vector<std::string> numbers;  // For each part.
  std::vector<bool> holds_key;       // The same.
};

// Where a number ends depends on who reads it, and its first digits are often a real key. So only
// the longest counts: that of "9e+05" is 900000, although to some that is "9e 05".
bool LooseMatch::Add(std::span<const KeyCodec> codecs, const std::vector<Readings>& readings) {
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

struct Fork {
  void Add(size_t route, GatedGuard& gated, const std::vector<Readings>& readings) {
    const auto view = gated.guard->trust().view();
    const auto codecs = view->source->codec().parts();
    is_page = is_page || readings.size() != codecs.size() ||  // The table is not open yet.
              !matches.try_emplace(route, LooseMatch{&gated}).first->second.Add(codecs, readings);
  }

  void AddMeaningTo(std::vector<Meaning>& meanings) && {
    Meaning meaning;
    for (auto& [route, match] : matches) {
      if (is_page || std::ranges::count(match.holds_key, false) > 0) continue;
      for (size_t i = 0; i < match.parts.size(); ++i) {
        if (!match.numbers[i].empty()) match.parts[i].texts.push_back(match.numbers[i]);
      }
      std::vector<std::string> keys;
      AddKeys(match.parts, keys);
      meaning.Add(match.gated, std::move(keys));
    }
    if (!meaning.by_guard.empty()) meanings.push_back(std::move(meaning));
  }

  std::map<size_t, LooseMatch> matches;  // By route.
  bool is_page = false;
};

// Gives a route one form of one value of each parameter at a time.
class QueryPicker {
 public:
  explicit QueryPicker(const QueryReadings& query) : query_(query) {}

  size_t value() const { return value_; }

  std::vector<std::string> Pick(std::string_view name) {
    const auto found = query_.find(FoldedName(name));
    if (found == query_.end()) return {};
    const auto& forms = found->second[std::min(value_, found->second.size() - 1)];
    more_values_ |= value_ + 1 < found->second.size();
    more_forms_ |= form_ + 1 < forms.size();
    return {forms[std::min(form_, forms.size() - 1)]};
  }

  // Returns false once the parameters that were asked for have no more.
  bool Next() {
    const bool same_value = std::exchange(more_forms_, false);
    form_ = same_value ? form_ + 1 : 0;
    value_ += same_value ? 0 : 1;
    return std::exchange(more_values_, false) || same_value;
  }

 private:
  const QueryReadings& query_;
  size_t value_ = 0;
  size_t form_ = 0;
  bool more_values_ = false;
  bool more_forms_ = false;
};

}  // namespace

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
  const auto rate = [](const Keys& keys) { return keys.gated->allowance->rate(); };
  return *std::ranges::min_element(by_guard, {}, rate)->gated;
}

void Routes::Add(GatedGuard& gated) {
  const GuardOptions& options = gated.guard->options();
  for (const std::string& text : options.routes) {
    const RoutePattern pattern = *RoutePattern::Parse(text, options.table.key);
    routes_.push_back({pattern, pattern.IgnoringCase(), &gated});
    index_.Add(routes_.back().in_any_case.outline(), routes_.size() - 1);
  }
}

// A URL as all applications read it.
struct Routes::Plain {
  std::optional<Meaning> meaning;
  GatedGuard* exception = nullptr;
  bool repeats_parameter = false;
};

Routes::Plain Routes::ReadPlainly(const std::vector<std::string>& segments,
                                  std::string_view target) const {
  Plain plain;
  if (segments.empty()) return plain;
  const RoutePattern::Values values = [&](std::string_view name) {
    auto given = ValuesOf(target, name);
    plain.repeats_parameter |= given && given->size() > 1;
    return given;
  };
  std::vector<Match> matches;
  bool sure = true;
  for (const size_t number : index_.Find(segments, target)) {
    const Route& route = routes_[number];
    auto found = route.pattern.Match(segments, values);
    if (!found) continue;
    if (route.pattern.is_exception()) {
      if (found->sure) return {.exception = route.gated};
      sure = false;
    }
    auto match =
        sure && found->sure ? MatchFor(*route.gated, std::move(found->parts)) : std::nullopt;
    sure = match.has_value();
    if (match) matches.push_back(std::move(*match));
  }
  if (sure) plain.meaning = SureMeaning(matches);
  return plain;
}

void Routes::ReadLoosely(std::string_view target, UrlMeanings& url) const {
  // So that no URL takes long.
  size_t tries_left = std::clamp<size_t>((256 << 10) / (target.size() + 1), 4, 256);
  std::optional<QueryReadings> query;
  std::map<std::pair<int, size_t>, Fork> forks;
  for (const PathReading& path : ReadingsOfPath(target)) {
    for (const size_t number : index_.Find(path.segments, target)) {
      const auto& [exact, pattern, gated] = routes_[number];
      if (path.needs_parameters && !pattern.has_parameters()) continue;
      if (!query) query = ReadingsOfQuery(target);
      QueryPicker picker(*query);
      const RoutePattern::Values values = std::bind_front(&QueryPicker::Pick, &picker);
      do {
        if (tries_left-- == 0 || picker.value() == kMostValues)
          return url.meanings.push_back({.by_guard = {{gated}}});
        const auto found = pattern.Match(path.segments, values);
        if (!found) continue;
        if (url.matched == nullptr || pattern.is_exception()) url.matched = gated;
        url.excepted |= pattern.is_exception();
        Fork& fork = forks[{path.fork, picker.value()}];
        fork.is_page |= pattern.is_exception();
        fork.Add(number, *gated, found->parts);
      } while (picker.Next());
    }
  }
  // An exception with a parameter holds whichever values the other parameters have.
  const auto is_page = [&forks](int fork) {
    return std::ranges::any_of(forks, [fork](const auto& each) {
      return each.first.first == fork && each.second.is_page;
    });
  };
  for (auto& [which, fork] : forks) {
    if (!url.excepted || !is_page(which.first)) std::move(fork).AddMeaningTo(url.meanings);
  }
}

UrlMeanings Routes::Read(std::string_view target) const {
  UrlMeanings url;
  std::vector<std::string> segments = UnambiguousSegments(target);
  Plain plain = ReadPlainly(segments, target);
  if (plain.exception != nullptr) return {plain.exception, true};
  const auto is_script = [](const std::string& each) {
    return each.find(kScript) != std::string::npos;
  };
  const bool may_fork =
      plain.repeats_parameter ||
      (!segments.empty() && std::any_of(segments.begin(), segments.end() - 1, is_script));
  if (plain.meaning) {
    // Rails and Spring take a format off a text key.
    const size_t stem = segments.back().rfind('.');
    if (stem != std::string::npos && stem > 0) {
      segments.back().resize(stem);
      const Meaning bare = ReadPlainly(segments, target).meaning.value_or(Meaning());
      for (const auto& [gated, texts] : bare.by_guard) plain.meaning->Add(gated, texts);
    }
    url.meanings.push_back(std::move(*plain.meaning));
  }
  if (url.meanings.empty() || may_fork) ReadLoosely(target, url);
  return url;
}

}  // namespace keysieve

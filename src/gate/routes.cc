#include "gate/routes.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "gate/loose_match.h"
#include "gate/spellings.h"
#include "gate/url.h"
#include "gate/url_keys.h"

namespace keysieve {
namespace {

struct Match {
  bool well_formed() const { return std::ranges::all_of(parts, &Choice::well_formed); }

  GatedGuard* gated;
  std::vector<Choice> parts;
  std::string_view parameters;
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

// Empty unless each match gives keys that can be judged.
std::vector<RouteKeys> SureKeys(std::vector<Match>& matches) {
  std::vector<RouteKeys> found;
  for (Match& match : matches) {
    if (!match.well_formed()) {
      const auto explains = [&](const Match& other) { return Explains(other, match); };
      if (std::ranges::any_of(matches, explains)) {
        if (!DropMalformed(match)) continue;
      } else if (!match.gated->guard->options().reject_malformed_keys) {
        return {};
      }
    }
    if (!AddKeys(match.parts,
                 found.emplace_back(RouteKeys{match.parameters, {match.gated}}).keys.texts))
      return {};
  }
  return found;
}

// Gives a route one form of one value of each parameter at a time.
class QueryPicker {
 public:
  explicit QueryPicker(LooseQuery& query) : query_(query) {}

  size_t value() const { return value_; }

  std::vector<std::string> Pick(std::string_view name) {
    const auto found = query_.parameters().find(FoldedName(name));
    if (found == query_.parameters().end()) return {};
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
  LooseQuery& query_;
  size_t value_ = 0;
  size_t form_ = 0;
  bool more_values_ = false;
  bool more_forms_ = false;
};

}  // namespace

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
  std::vector<RouteKeys> found;
  GatedGuard* exception = nullptr;
  bool repeats_parameter = false;
};

Routes::Plain Routes::ReadPlainly(const std::vector<std::string>& segments,
                                  LooseQuery& query) const {
  Plain plain;
  if (segments.empty()) return plain;
  const RoutePattern::Values values = [&](std::string_view name) {
    auto given = ValuesOf(query.target(), name);
    plain.repeats_parameter |= given && given->size() > 1;
    return given;
  };
  std::vector<Match> matches;
  bool sure = true;
  for (const size_t number : index_.Find(segments, query)) {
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
    if (match) matches.emplace_back(std::move(*match)).parameters = route.pattern.parameter_names();
  }
  if (sure) plain.found = SureKeys(matches);
  return plain;
}

void Routes::ReadLoosely(LooseQuery& query, UrlMeanings& url) const {
  // So that no URL takes long.
  size_t tries_left = std::clamp<size_t>((128 << 10) / (query.target().size() + 1), 4, 256);
  std::map<std::pair<int, size_t>, LooseMatches> forks;
  for (const PathReading& path : ReadingsOfPath(query.target())) {
    for (const size_t number : index_.Find(path.segments, query)) {
      const auto& [exact, pattern, gated] = routes_[number];
      if (path.needs_parameters && pattern.parameter_names().empty()) continue;
      QueryPicker picker(query);
      const RoutePattern::Values values = std::bind_front(&QueryPicker::Pick, &picker);
      do {
        if (tries_left-- == 0 || picker.value() == kMostValues)
          return url.meanings.push_back({.by_guard = {{gated}}});
        const auto found = pattern.Match(path.segments, values);
        if (!found) continue;
        if (url.matched == nullptr || pattern.is_exception()) url.matched = gated;
        url.excepted |= pattern.is_exception();
        forks[{path.fork, picker.value()}].Add(pattern, *gated, found->parts);
      } while (picker.Next());
    }
  }
  // An exception with a parameter holds whichever values the other parameters have.
  const auto is_page = [&forks](int fork) {
    return std::ranges::any_of(forks, [fork](const auto& each) {
      return each.first.first == fork && each.second.is_page();
    });
  };
  for (auto& [which, matches] : forks) {
    if (!url.excepted || !is_page(which.first)) std::move(matches).AddMeaningsTo(url.meanings);
  }
}

// Rails and Spring take a suffix off a text key. A row that they would find so is never denied, but
// unless the suffix is a known format, it does not cover for the whole text.
void Routes::AddStem(std::vector<std::string> segments, LooseQuery& query,
                     std::vector<Meaning>& meanings) const {
  const size_t dot = segments.back().rfind('.');
  if (dot == std::string::npos || dot == 0) return;
  const bool is_format = IsFormat(std::string_view(segments.back()).substr(dot + 1));
  segments.back().resize(dot);
  std::vector<RouteKeys> found = ReadPlainly(segments, query).found;
  if (!is_format && !found.empty()) meanings.push_back({meanings[0].by_guard});
  for (auto& [parameters, keys] : found) meanings[0].Add(keys.gated, std::move(keys.texts));
}

UrlMeanings Routes::Read(std::string_view target) const {
  UrlMeanings url;
  LooseQuery query(target, index_.parameter_names());
  std::vector<std::string> segments = UnambiguousSegments(target);
  Plain plain = ReadPlainly(segments, query);
  if (plain.exception != nullptr) return {plain.exception, true};
  const auto is_script = [](const std::string& each) {
    return each.find(kScript) != std::string::npos;
  };
  const bool is_all = !plain.found.empty() && !plain.repeats_parameter &&
                      std::none_of(segments.begin(), segments.end() - 1, is_script);
  AddMeanings(std::move(plain.found), /*sure=*/true, url.meanings);
  if (!url.meanings.empty()) AddStem(std::move(segments), query, url.meanings);
  if (!is_all) ReadLoosely(query, url);
  return url;
}

}  // namespace keysieve

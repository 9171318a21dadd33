#include "protocol/route_pattern.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "protocol/url.h"

namespace keysieve {
namespace {

// A URL with more readings passes.
constexpr size_t kMostReadings = 64;
constexpr size_t kMostBytes = 16 << 10;

constexpr size_t kNone = std::string_view::npos;

// Whether `text` is the literals, with at least `least` bytes between each two.
bool Fits(std::span<const std::string> literals, std::string_view text, size_t least) {
  if (literals.size() == 1) return text == literals[0];
  if (!text.starts_with(literals.front()) || !text.ends_with(literals.back())) return false;
  size_t at = literals.front().size();
  for (const std::string& literal : literals.subspan(1, literals.size() - 2)) {
    at = text.find(literal, at + least);
    if (at == kNone) return false;
    at += literal.size();
  }
  return at + least + literals.back().size() <= text.size();
}

// Where `literal` is in `text`. It stops when those are too many.
std::vector<size_t> Places(std::string_view text, std::string_view literal) {
  std::vector<size_t> places;
  for (size_t at = text.find(literal); at != kNone && places.size() <= kMostReadings;
       at = text.find(literal, at + 1)) {
    places.push_back(at);
  }
  return places;
}

// WordPress stores a slug's other letters so.
std::string EncodedBeyondAscii(std::string_view text) {
  std::string encoded;
  for (const char& c : text) encoded += (c & 0x80) != 0 ? "%" + ToHex({&c, 1}) : std::string(1, c);
  return encoded;
}

void AddEncodedForms(Readings& readings) {
  std::vector<std::string> forms;
  for (const auto* texts : {&readings.certain, &readings.possible}) {
    for (const std::string& text : *texts) {
      std::string encoded = EncodedBeyondAscii(text);
      if (encoded != text) forms.push_back(std::move(encoded));
    }
  }
  std::ranges::move(forms, std::back_inserter(readings.possible));
}

}  // namespace

std::optional<RoutePattern::Part> RoutePattern::Part::Parse(std::string_view text) {
  Part part;
  for (size_t open = 0; open != kNone;) {
    open = text.find('{');
    const std::string_view literal = text.substr(0, open);
    if (literal.find_first_of("}*") != kNone) return std::nullopt;
    if (open == 0 && !part.literals.empty()) return std::nullopt;  // Nothing parts the two.
    part.literals.emplace_back(literal);
    if (open == kNone) break;
    const size_t close = text.find_first_of("{}*", open + 1);
    if (close == kNone || text[close] != '}') return std::nullopt;
    if (text.substr(open, close + 1 - open) == "{key}") part.key = part.literals.size();
    text.remove_prefix(close + 1);
  }
  return part;
}

bool RoutePattern::Part::Matches(std::string_view text) const { return Fits(literals, text, 1); }

// Spring lets the other placeholders be empty, which gives more readings.
bool RoutePattern::Part::AddKeys(std::string_view text, std::vector<std::string>& keys) const {
  const auto before = std::span(literals).first(*key);
  const auto after = std::span(literals).subspan(*key);
  const auto starts = before.size() == 1 ? std::vector<size_t>{0} : Places(text, before.back());
  const auto ends =
      after.size() == 1 ? std::vector{text.size() - after[0].size()} : Places(text, after[0]);
  if (std::max(starts.size(), ends.size()) > kMostReadings) return false;
  size_t bytes = 0;
  for (size_t start : starts) {
    start += before.back().size();
    if (!Fits(before, text.substr(0, start), 0)) continue;
    for (const size_t end : ends) {
      if (end <= start || !Fits(after, text.substr(end), 0)) continue;
      bytes += end - start;
      if (keys.size() == kMostReadings || bytes > kMostBytes) return false;
      keys.emplace_back(text.substr(start, end - start));
    }
  }
  return true;
}

Result<RoutePattern> RoutePattern::Parse(std::string_view text) {
  const Error expected{Cat(Quote(std::string(text), '"'),
                           R"( is not a path with one {key}, such as "/coupons/{key}", )"
                           R"("/p/{key}-{slug}", "/products/{key}/*" or "/product?id={key}", )"
                           R"(nor an exception, such as "!/coupons/popular")")};
  RoutePattern pattern;
  pattern.exception_ = text.starts_with('!');
  if (pattern.exception_) text.remove_prefix(1);
  if (!text.starts_with('/') || text.find_first_of("#%") != kNone) return expected;
  if (!pattern.exception_ && Places(text, "{key}").size() != 1) return expected;
  const auto parse = [&](std::string_view part) {
    return Part::Parse(pattern.exception_ ? Lower(part) : std::string(part));
  };

  const size_t mark = text.find('?');
  std::vector<std::string_view> segments = SplitPath(text.substr(0, mark));
  pattern.open_ended_ = segments.back() == "*";
  if (pattern.open_ended_) segments.pop_back();
  for (const std::string_view segment : segments) {
    const auto part = parse(segment);
    if (!part || (segment.empty() && mark != 1)) return expected;
    pattern.segments_.push_back(*part);
  }
  if (mark == kNone) return pattern;
  for (const std::string_view parameter : Split(text.substr(mark + 1), '&')) {
    const size_t equals = parameter.find_first_of("={}[]*?+;");
    if (equals == 0 || equals >= parameter.size() - 1 || parameter[equals] != '=') return expected;
    KS_ASSIGN(const std::string decoded, FormDecode(parameter.substr(equals + 1)));
    const auto value = parse(decoded);
    if (!value) return expected;
    pattern.parameters_.push_back({std::string(parameter.substr(0, equals)), *value});
  }
  return pattern;
}

std::optional<Readings> RoutePattern::Match(const std::vector<std::string>& segments,
                                            std::string_view target) const {
  if (open_ended_ ? segments.size() <= segments_.size() : segments.size() != segments_.size()) {
    return std::nullopt;
  }
  const auto matches = [this](const Part& part, std::string_view text) {
    return exception_ ? part.Matches(Lower(text)) : part.Matches(text);
  };
  if (!std::equal(segments_.begin(), segments_.end(), segments.begin(), matches)) {
    return std::nullopt;
  }

  Readings readings;
  bool sure = !exception_;
  const auto read = [&](const Part& part, std::string_view text) {
    if (!sure || !part.key) return;
    const bool in_one_way = part.literals.size() == 2;
    sure = part.AddKeys(text, in_one_way ? readings.certain : readings.possible);
  };
  for (size_t i = 0; i < segments_.size(); ++i) read(segments_[i], segments[i]);
  for (const Parameter& parameter : parameters_) {
    const auto values = ValuesOf(target, parameter.name);
    sure &= values.has_value();
    if (!values) continue;
    const auto fits = [&](std::string_view value) { return matches(parameter.value, value); };
    if (std::ranges::none_of(*values, fits)) return std::nullopt;
    sure &= std::ranges::all_of(*values, fits);
    for (const std::string& value : *values) read(parameter.value, value);
    // Spring joins the values of a repeated parameter.
    if (sure && parameter.value.key && values->size() > 1) {
      sure = parameter.value.AddKeys(Join(*values, ","), readings.possible);
    }
  }
  if (!sure) return Readings{};
  AddEncodedForms(readings);
  return readings;
}

}  // namespace keysieve

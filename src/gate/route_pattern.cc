#include "gate/route_pattern.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "gate/url.h"

namespace keysieve {
namespace {

// A URL with more readings is unclear.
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

// What other routers' patterns have, and ours do not.
std::string_view FaultOf(std::string_view url) {
  const std::string_view path = url.substr(0, url.find('?'));
  if (!url.starts_with('/')) return "it must start with /; ";
  if (url.find('%') != kNone) return "write it without percent-encoding; ";
  if (url.find("?}") != kNone) return "give an optional part a route of its own; ";
  if (url.find(':', url.find('{')) < url.rfind('}')) return "a placeholder takes no pattern; ";
  if (url.find('[', path.size()) != kNone) return "a parameter cannot be an array; ";
  if (path.find("/*/") != kNone || path.find("**") != kNone)
    return "one * may end the path, and {any} stands for a segment; ";
  return "";
}

Error NotARoute(std::string_view text, std::span<const std::string> placeholders) {
  const std::string start =
      Cat(Quote(text, '"'), ": ", FaultOf(text.substr(text.starts_with('!') ? 1 : 0)),
          "a route is a path with ");
  if (placeholders.size() > 1) {
    return Error{Cat(start, "each of ", Join(placeholders, ", "), " once, such as \"/",
                     Join(placeholders, "/"),
                     R"(", or an exception, such as "!/coupons/popular")")};
  }
  return Error{Cat(start, R"(one {key}, such as "/coupons/{key}", )"
                          R"("/p/{key}-{slug}", "/products/{key}/*" or "/product?id={key}", )"
                          R"(or an exception, such as "!/coupons/popular")")};
}

}  // namespace

std::optional<RoutePattern::Part> RoutePattern::Part::Parse(
    std::string_view text, std::span<const std::string> placeholders) {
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
    const size_t place =
        std::ranges::find(placeholders, text.substr(open, close + 1 - open)) - placeholders.begin();
    if (place < placeholders.size()) part.keys.push_back({place, part.literals.size()});
    text.remove_prefix(close + 1);
  }
  return part;
}

RoutePattern::Outline::Ends RoutePattern::Part::ends() const {
  return {literals.front(), literals.size() > 1 ? std::optional(literals.back()) : std::nullopt};
}

bool RoutePattern::Part::Matches(std::string_view text) const {
  return ignores_case ? Fits(literals, Lower(text), 1) : Fits(literals, text, 1);
}

// Spring lets the other placeholders be empty, which gives more readings.
bool RoutePattern::Part::AddKeys(std::string_view written, size_t literal,
                                 std::vector<std::string>& texts) const {
  const std::string lower = ignores_case ? Lower(written) : "";
  const std::string_view text = ignores_case ? lower : written;
  const auto before = std::span(literals).first(literal);
  const auto after = std::span(literals).subspan(literal);
  const auto starts = before.size() == 1 ? std::vector<size_t>{0} : Places(text, before.back());
  const auto ends =
      after.size() == 1 ? std::vector{text.size() - after[0].size()} : Places(text, after[0]);
  size_t bytes = 0;
  for (size_t start : starts) {
    start += before.back().size();
    if (!Fits(before, text.substr(0, start), 0)) continue;
    for (const size_t end : ends) {
      if (end <= start || !Fits(after, text.substr(end), 0)) continue;
      bytes += end - start;
      if (texts.size() == kMostReadings || bytes > kMostBytes) return false;
      texts.emplace_back(written.substr(start, end - start));
    }
  }
  return std::max(starts.size(), ends.size()) <= kMostReadings;
}

void RoutePattern::Part::Read(std::string_view text, bool certain,
                              std::vector<Readings>& readings) const {
  const bool in_one_way = literals.size() == 2;
  for (const KeyPlace& key : keys) {
    Readings& of_part = readings[key.part];
    of_part.cut_short |=
        !AddKeys(text, key.literal, certain && in_one_way ? of_part.certain : of_part.possible);
  }
}

bool RoutePattern::ParsePath(std::string_view path, std::span<const std::string> placeholders) {
  std::vector<std::string_view> segments = SplitPath(path);
  open_ended_ = segments.back() == "*";
  if (open_ended_) segments.pop_back();
  for (const std::string_view& segment : segments) {
    std::string text(segment);
    takes_rest_ = !open_ended_ && &segment == &segments.back() && text.rfind('{') == 0 &&
                  text.ends_with("*}");
    if (takes_rest_) text.erase(text.size() - 2, 1);
    const auto part = Part::Parse(text, placeholders);
    if (!part) return false;
    segments_.push_back(*part);
  }
  return path == "/" || std::ranges::count(segments, "") == 0;
}

bool RoutePattern::ParseQuery(std::string_view query, std::span<const std::string> placeholders) {
  for (const std::string_view parameter : Split(query, '&')) {
    const size_t equals = parameter.find_first_of("={}[]*?+;");
    if (equals == 0 || equals >= parameter.size() - 1 || parameter[equals] != '=') return false;
    const Result<std::string> decoded = FormDecode(parameter.substr(equals + 1));
    const auto value = decoded.ok() ? Part::Parse(*decoded, placeholders) : std::nullopt;
    if (!value) return false;
    parameters_.push_back({std::string(parameter.substr(0, equals)), *value});
    parameter_names_ += parameter.substr(0, equals + 1);
  }
  return true;
}

Result<RoutePattern> RoutePattern::Parse(std::string_view text,
                                         std::span<const std::string> columns) {
  const auto times = [text](const std::string& name) {
    return Places(text, Cat("{", name, "}")).size() + Places(text, Cat("{", name, "*}")).size();
  };
  std::vector<std::string> names(columns.begin(), columns.end());
  if (names.size() == 1 && (times("key") > 0 || times(names[0]) == 0)) names = {"key"};
  std::vector<std::string> placeholders;
  placeholders.reserve(names.size());
  for (const std::string& name : names) placeholders.push_back(Cat("{", name, "}"));

  RoutePattern pattern;
  pattern.key_parts_ = names.size();
  pattern.exception_ = text.starts_with('!');
  const std::string_view url = text.substr(pattern.exception_ ? 1 : 0);
  const size_t mark = url.find('?');
  const bool parsed =
      url.starts_with('/') && url.find_first_of("#%") == kNone &&
      (pattern.exception_ ||
       std::ranges::all_of(names, [&](const auto& name) { return times(name) == 1; })) &&
      pattern.ParsePath(url.substr(0, mark), placeholders) &&
      (mark == kNone || pattern.ParseQuery(url.substr(mark + 1), placeholders));
  if (!parsed) return NotARoute(text, placeholders);
  return pattern.exception_ ? pattern.IgnoringCase() : pattern;
}

RoutePattern RoutePattern::IgnoringCase() const {
  const auto fold = [](Part& part) {
    part.ignores_case = true;
    for (std::string& literal : part.literals) literal = Lower(literal);
  };
  RoutePattern folded = *this;
  std::ranges::for_each(folded.segments_, fold);
  std::ranges::for_each(folded.parameters_, fold, &Parameter::value);
  return folded;
}

RoutePattern::Outline RoutePattern::outline() const {
  Outline outline{.goes_on = open_ended_ || takes_rest_};
  for (const Part& part : segments_) outline.segments.push_back(part.ends());
  if (takes_rest_) outline.segments.pop_back();
  for (const auto& [name, value] : parameters_) outline.parameters.emplace_back(name, value.ends());
  return outline;
}

std::optional<RoutePattern::Found> RoutePattern::Match(const std::vector<std::string>& segments,
                                                       const Values& values) const {
  if (!takes_rest_ || segments.size() <= segments_.size()) return MatchFolded(segments, values);
  std::vector<std::string> folded(segments.begin(), segments.begin() + std::ssize(segments_));
  folded.back() = Join(std::span(segments).subspan(segments_.size() - 1), "/");
  return MatchFolded(folded, values);
}

// With the rest of the path as one segment, if the route takes that.
std::optional<RoutePattern::Found> RoutePattern::MatchFolded(
    const std::vector<std::string>& segments, const Values& values) const {
  if (open_ended_ ? segments.size() <= segments_.size() : segments.size() != segments_.size()) {
    return std::nullopt;
  }
  if (!std::equal(segments_.begin(), segments_.end(), segments.begin(),
                  std::mem_fn(&Part::Matches))) {
    return std::nullopt;
  }

  Found found{std::vector<Readings>(key_parts_), true};
  for (size_t i = 0; i < segments_.size(); ++i) segments_[i].Read(segments[i], true, found.parts);
  // Magento looks a path up with and without a last slash.
  if (takes_rest_) segments_.back().Read(segments.back() + "/", false, found.parts);
  for (const Parameter& parameter : parameters_) {
    const auto given = values(parameter.name);
    found.sure &= given.has_value();
    if (!given) continue;
    const auto fits = [&](std::string_view value) { return parameter.value.Matches(value); };
    if (std::ranges::none_of(*given, fits)) return std::nullopt;
    if (!std::ranges::all_of(*given, fits)) {
      found.sure = false;
      continue;
    }
    for (const std::string& value : *given) parameter.value.Read(value, true, found.parts);
    // Spring joins the values of a repeated parameter.
    if (given->size() > 1) parameter.value.Read(Join(*given, ","), false, found.parts);
  }
  const auto is_unread = [](const Readings& part) {
    return part.cut_short || (part.certain.empty() && part.possible.empty());
  };
  found.sure &= exception_ || std::ranges::none_of(found.parts, is_unread);
  std::ranges::for_each(found.parts, AddEncodedForms);
  return found;
}

}  // namespace keysieve

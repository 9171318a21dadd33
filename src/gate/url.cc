#include "gate/url.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "protocol/http_parser.h"

namespace keysieve {
namespace {

using namespace std::string_view_literals;

// Laravel trims a parameter of controls, spaces and these. UTF-8 sorts as its characters do.
constexpr auto kInvisible = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"\0"sv, " "},
    {"\x7f", "\u00a0"},
    {"\u00ad", "\u00ad"},
    {"\u034f", "\u034f"},
    {"\u061c", "\u061c"},
    {"\u115f", "\u1160"},
    {"\u1680", "\u1680"},
    {"\u17b4", "\u17b5"},
    {"\u180e", "\u180e"},
    {"\u2000", "\u200f"},
    {"\u2028", "\u202f"},
    {"\u205f", "\u206f"},
    {"\u2800", "\u2800"},
    {"\u3000", "\u3000"},
    {"\u3164", "\u3164"},
    {"\ufeff", "\ufeff"},
    {"\uffa0", "\uffa0"},
    {"\U0001d159", "\U0001d17a"},
    {"\U000e0020", "\U000e0020"},
});

bool StartsInvisibly(std::string_view text) {
  if (text[0] > ' ' && text[0] <= '~') return false;
  return std::ranges::any_of(kInvisible, [&](const auto& range) {
    return text >= range.first && text.substr(0, range.second.size()) <= range.second;
  });
}

// Whether an application may trim the value, or decode it a second time.
bool MayChange(std::string_view value) {
  return value.empty() || value.find_first_of("%\0"sv) != std::string_view::npos ||
         TrimInvisible(value).size() < value.size();
}

}  // namespace

std::string_view TrimInvisible(std::string_view value) {
  const auto continues = [](char c) { return (c & 0xc0) == 0x80; };
  while (!value.empty() && StartsInvisibly(value)) {
    value = {std::find_if_not(value.begin() + 1, value.end(), continues), value.end()};
  }
  while (!value.empty()) {
    size_t last = value.size() - 1;
    while (last > 0 && continues(value[last])) --last;
    if (!StartsInvisibly(value.substr(last))) break;
    value = value.substr(0, last);
  }
  return value;
}

// PHP drops spaces at the start, ends a name at a NUL, and turns some signs into underscores.
// Others ignore case.
std::string FoldedName(std::string_view name) {
  std::string folded = Lower(Trim(name.substr(0, name.find('\0')), " "));
  std::ranges::replace_if(folded, [](char c) { return c == ' ' || c == '.' || c == '['; }, '_');
  return folded;
}

Result<std::string> FormDecode(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return PercentDecode(spaced);
}

std::vector<std::string_view> SplitPath(std::string_view path) {
  return Split(path.substr(0, std::max<size_t>(path.find_last_not_of('/') + 1, 1)).substr(1), '/');
}

std::vector<std::string> UnambiguousSegments(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  // Servlets cut a segment at a semicolon, and some routers take a plus sign for a space.
  if (!path.starts_with('/') || path.find_first_of(";+#") != std::string::npos) return {};
  if (path == "/") return {""};
  const std::vector<std::string_view> written = SplitPath(path);
  std::vector<std::string> segments;
  segments.reserve(written.size());
  for (const std::string_view encoded : written) {
    Result<std::string> segment = PercentDecode(encoded);
    // Some decode before they split, or twice.
    if (!segment.ok() || segment->empty() || *segment == "." || *segment == ".." ||
        segment->find_first_of("/\\%\0"sv) != std::string::npos) {
      return {};
    }
    segments.push_back(std::move(*segment));
  }
  return segments;
}

std::optional<std::vector<std::string>> ValuesOf(std::string_view target, std::string_view name) {
  std::vector<std::string> values;
  const size_t mark = target.find('?');
  if (mark == std::string_view::npos) return values;
  const std::string_view query = target.substr(mark + 1);
  // Some split at a semicolon too.
  if (query.find_first_of(";#") != std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> parameters = Split(query, '&');
  if (parameters.size() > 1000) return std::nullopt;  // PHP drops the rest.

  const std::string wanted = FoldedName(name);
  size_t spelled_so = 0;
  for (const std::string_view parameter : parameters) {
    const size_t equals = std::min(parameter.find('='), parameter.size());
    const Result<std::string> given = FormDecode(parameter.substr(0, equals));
    if (!given.ok()) return std::nullopt;
    const size_t bracket = given->find('[');
    if (bracket != std::string::npos && FoldedName(given->substr(0, bracket)) == wanted) {
      return std::nullopt;  // An array.
    }
    if (FoldedName(*given) != wanted) continue;
    Result<std::string> value =
        FormDecode(parameter.substr(std::min(equals + 1, parameter.size())));
    if (!value.ok() || MayChange(*value)) return std::nullopt;
    values.push_back(std::move(*value));
    spelled_so += *given == name ? 1 : 0;
  }
  if (spelled_so == values.size()) return values;
  // To some it is missing. And those that join a repeated parameter differ on what to join.
  if (spelled_so == 0 || values.size() > 2) return std::nullopt;
  return values;
}

}  // namespace keysieve

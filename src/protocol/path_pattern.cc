#include "protocol/path_pattern.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/http_parser.h"

namespace keysieve {
namespace {

// `path` starts with a slash.
std::vector<std::string_view> SplitPath(std::string_view path) {
  return Split(path.substr(0, std::max<size_t>(path.find_last_not_of('/') + 1, 1)).substr(1), '/');
}

}  // namespace

std::vector<std::string> UnambiguousSegments(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  // Servlets cut a segment at a semicolon, and some routers take a plus sign for a space.
  if (!path.starts_with('/') || path.find_first_of(";+#") != std::string::npos) return {};
  std::vector<std::string> segments;
  for (const std::string_view encoded : SplitPath(path)) {
    Result<std::string> segment = PercentDecode(encoded);
    // Some decode before they split, or twice.
    if (!segment.ok() || segment->empty() || *segment == "." || *segment == ".." ||
        segment->find_first_of(std::string_view("/\\%\0", 4)) != std::string::npos) {
      return {};
    }
    segments.push_back(std::move(*segment));
  }
  return segments;
}

Result<PathPattern> PathPattern::Parse(std::string_view text) {
  const Error expected{Cat(Quote(std::string(text), '"'),
                           " is not a path with one {key}, such as \"/coupons/{key}\", nor an "
                           "exception, such as \"!/coupons/popular\"")};
  PathPattern pattern;
  pattern.exception_ = text.starts_with('!');
  if (pattern.exception_) text.remove_prefix(1);
  if (!text.starts_with('/') || text.find_first_of("?#*%") != std::string::npos) return expected;
  for (const std::string_view part : SplitPath(text)) {
    const size_t open = part.find('{');
    const size_t close = part.find('}');
    Segment& segment = pattern.segments_.emplace_back(Segment{std::string(part.substr(0, open))});
    if (open < close && close != std::string::npos) {
      segment.name = part.substr(open + 1, close - open - 1);
      segment.after = part.substr(close + 1);
    }
    const auto braces = std::ranges::count_if(part, [](char c) { return c == '{' || c == '}'; });
    if (part.empty() || braces != (segment.name ? 2 : 0)) return expected;
  }
  if (!pattern.exception_ && std::ranges::count(pattern.segments_, "key", &Segment::name) != 1) {
    return expected;
  }
  return pattern;
}

std::optional<std::string_view> PathPattern::Match(const std::vector<std::string>& segments) const {
  if (segments.size() != segments_.size()) return std::nullopt;
  std::string_view key;
  for (size_t i = 0; i < segments.size(); ++i) {
    const auto& [before, name, after] = segments_[i];
    const std::string_view segment = segments[i];
    if (!name) {
      if (exception_ ? !EqualsIgnoringCase(segment, before) : segment != before)
        return std::nullopt;
    } else if (segment.size() <= before.size() + after.size() || !segment.starts_with(before) ||
               !segment.ends_with(after)) {
      return std::nullopt;
    } else if (*name == "key") {
      key = segment.substr(before.size(), segment.size() - before.size() - after.size());
    }
  }
  return key;
}

}  // namespace keysieve

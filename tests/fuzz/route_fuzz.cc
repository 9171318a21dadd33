// The input is five lines: a route, any URL, and values for the route's {key}, {b} and other
// placeholders.

#include <algorithm>

#include "base/text.h"
#include "gate/key_meanings.h"
#include "gate/route_index.h"
#include "gate/spellings.h"
#include "gate/url.h"
#include "target.h"

namespace keysieve {
namespace {

// The link that an application makes from the route.
std::string LinkTo(std::string_view route, std::span<const std::string_view> values) {
  std::string link;
  for (size_t open = 0; (open = route.find('{')) != std::string_view::npos;) {
    const size_t close = route.find('}', open);
    const std::string_view name =
        route.substr(open + 1, route.find_first_of("*}", open) - open - 1);
    link += route.substr(0, open);
    for (const char& c : values[name == "key" ? 0 : name == "b" ? 1 : 2]) {
      link += "%" + ToHex({&c, 1});
    }
    route.remove_prefix(close + 1);
  }
  return link.append(route);
}

void Check(std::span<const std::string> columns, std::span<const std::string_view> lines) {
  const auto pattern = RoutePattern::Parse(lines[0], columns);
  if (!pattern.ok()) return;
  const auto readings_of = [&](std::string_view url) {
    const auto segments = UnambiguousSegments(url);
    const auto found = pattern->Match(segments, std::bind_front(ValuesOf, url));
    if (!found || !found->sure) return std::vector<Readings>();
    Require(found->parts.size() == columns.size());
    RouteIndex index;
    index.Add(pattern->IgnoringCase().outline(), 0);
    LooseQuery query(url, index.parameter_names());
    Require(index.Find(segments, query).size() == 1);
    return pattern->is_exception() ? std::vector<Readings>() : found->parts;
  };
  readings_of(lines[1]);
  for (const PathReading& path : ReadingsOfPath(lines[1])) {
    for (const KeyType type : {KeyType::kInteger, KeyType::kText, KeyType::kUuid}) {
      std::vector<std::string> keys;
      AddLooseMeanings(KeyCodec(type), path.segments.back(), keys);
    }
  }
  LooseQuery(lines[1], {"id"}).parameters();

  // The gate may deny a link only after it has asked for the key that the link was made from.
  const auto values = lines.subspan(2);
  if (std::ranges::count(values, "") > 0) return;
  const std::vector<Readings> readings = readings_of(LinkTo(lines[0], values));
  for (size_t i = 0; i < readings.size(); ++i) {
    Require(std::ranges::count(readings[i].certain, values[i]) > 0 ||
            std::ranges::count(readings[i].possible, values[i]) > 0);
  }
}

}  // namespace
}  // namespace keysieve

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<std::string_view> lines = keysieve::Split(keysieve::AsText(data, size), '\n');
  lines.resize(5, "7");
  const std::vector<std::string> columns = {"key", "b"};
  keysieve::Check(std::span(columns).first(1), lines);
  keysieve::Check(columns, lines);
  return 0;
}

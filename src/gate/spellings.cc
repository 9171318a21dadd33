#include "gate/spellings.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "gate/url.h"

namespace keysieve {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNone = std::string_view::npos;

// As PHP decodes: a percent sign that starts no escape stays.
std::string Decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte =
        text[at] == '%' && at + 2 < text.size() ? FromHex(text.substr(at + 1, 2)) : std::nullopt;
    decoded += byte ? (*byte)[0] : text[at];
    at += byte ? 2 : 0;
  }
  return decoded;
}

std::string Spaced(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return spaced;
}

std::string_view Before(std::string_view text, std::string_view signs) {
  return text.substr(0, text.find_first_of(signs));
}

// The steps that servers and frameworks take, each of which some leave out.

template <auto kChange>
void EachSegment(PathReading& path) {
  for (std::string& segment : path.segments) segment = std::string(kChange(segment));
}

std::string_view WithoutMatrix(std::string_view segment) { return Before(segment, ";"); }

template <char kSign>
void EndAt(PathReading& path) {
  for (size_t i = 0; i < path.segments.size(); ++i) {
    const size_t at = path.segments[i].find(kSign);
    if (at == kNone) continue;
    path.segments[i].resize(at);
    path.segments.resize(i + 1);
  }
}

void SplitAgain(PathReading& path) {
  std::string whole = Join(path.segments, "/");
  std::ranges::replace(whole, '\\', '/');
  const auto segments = Split(whole, '/');
  path.segments.assign(segments.begin(), segments.end());
}

void DropEmpty(PathReading& path) {
  std::erase_if(path.segments, [](const auto& each) { return each.empty() || each == "."; });
}

void ResolveDots(PathReading& path) {
  if (std::ranges::count(path.segments, "..") == 0) return;
  for (std::string& segment : std::exchange(path.segments, {})) {
    if (segment != "..") {
      path.segments.push_back(std::move(segment));
    } else if (!path.segments.empty()) {
      path.segments.pop_back();
    }
  }
  path.fork |= 1;
}

auto FindScript(PathReading& path) {
  return std::ranges::find_if(path.segments,
                              [](const auto& each) { return Lower(each).find(kScript) != kNone; });
}

void DropScript(PathReading& path) {
  std::erase_if(path.segments, [](const auto& each) { return EqualsIgnoringCase(each, kScript); });
}

// Symfony, and so Laravel, takes all up to the script's name for where the application is.
void StartAfterScript(PathReading& path) {
  auto script = FindScript(path);
  if (script == path.segments.end()) return;
  const size_t at = Lower(*script).find(kScript);
  if (at > 0 || script != path.segments.begin()) path.fork |= 2;
  script->erase(0, at + kScript.size());
  path.segments.erase(path.segments.begin(), script + (script->empty() ? 1 : 0));
}

void EndWithScript(PathReading& path) {
  const auto script = FindScript(path);
  if (script == path.segments.end()) {
    path.segments.emplace_back(kScript);
  } else {
    path.segments.erase(script + 1, path.segments.end());
  }
  path.needs_parameters = true;
}

void DropFormat(PathReading& path) {
  const size_t dot = path.segments.empty() ? kNone : path.segments.back().rfind('.');
  if (dot != kNone && IsFormat(path.segments.back().substr(dot + 1)))
    path.segments.back().resize(dot);
}

// Spring 4 maps /coupon to /coupon.anything too.
void DropAnySuffix(PathReading& path) {
  if (path.segments.empty() || path.segments.back().find('.') == kNone) return;
  path.segments.back().resize(path.segments.back().find('.'));
  path.needs_parameters = true;
}

void DropLastSlashes(PathReading& path) {
  while (!path.segments.empty() && path.segments.back().empty()) path.segments.pop_back();
}

// Adds what `step` makes of each reading, until they are `many`. The last has had all the steps.
void Branch(void (*step)(PathReading&), size_t many, std::vector<PathReading>& readings) {
  const size_t count = readings.size();
  for (size_t i = 0; i < count; ++i) {
    if (readings.size() >= many) i = count - 1;
    PathReading next = readings[i];
    step(next);
    DropLastSlashes(next);
    const auto same = std::ranges::find(readings, next);
    if (same == readings.end()) {
      readings.push_back(std::move(next));
    } else if (i == count - 1) {
      std::swap(*same, readings.back());
    }
  }
}

std::vector<std::string> FormsOfValue(std::string_view encoded) {
  std::vector<std::string> forms = {Decoded(Spaced(encoded))};
  const std::string cut = Decoded(Spaced(Before(encoded, ";#")));
  AddOnce(TrimInvisible(cut), forms);
  AddOnce(TrimInvisible(Before(Decoded(cut), "\0"sv)), forms);
  return forms;
}

}  // namespace

std::vector<PathReading> ReadingsOfPath(std::string_view target) {
  const std::string_view path = Before(target, "?");
  if (!path.starts_with('/')) return {};
  const auto segments = SplitPath(path);
  std::vector<PathReading> readings = {{{segments.begin(), segments.end()}}};
  DropLastSlashes(readings[0]);
  const auto has = [path](std::string_view signs) { return path.find_first_of(signs) != kNone; };
  const auto take_or_leave = [&](void (*step)(PathReading&)) {
    Branch(step, path.size() > 512 ? 1 : 16, readings);
  };

  if (has("#")) take_or_leave(EndAt<'#'>);
  if (has(";")) take_or_leave(EachSegment<WithoutMatrix>);
  if (has("+")) take_or_leave(EachSegment<Spaced>);
  if (has("%+\\") || !std::ranges::all_of(path, [](char c) { return c > ' ' && c <= '~'; })) {
    std::ranges::for_each(readings, EachSegment<Decoded>);
    for (auto* step : {EachSegment<Decoded>, SplitAgain, EndAt<'\0'>, EndAt<'?'>,
                       EachSegment<WithoutMatrix>, EachSegment<TrimInvisible>}) {
      take_or_leave(step);
    }
  }
  for (auto* step : {DropEmpty, ResolveDots, StartAfterScript, DropScript, DropFormat})
    take_or_leave(step);
  if (path.size() < target.size()) {
    for (auto* step : {DropAnySuffix, EndWithScript}) take_or_leave(step);
  }
  for (PathReading& reading : readings) {
    if (reading.segments.empty()) reading.segments = {""};
  }
  return readings;
}

bool IsFormat(std::string_view suffix) {
  constexpr auto kFormats = std::to_array<std::string_view>(
      {"atom", "csv", "gif", "htm", "html", "ics",  "jpeg", "jpg",  "js",  "json", "md",
       "pdf",  "png", "rss", "svg", "txt",  "webp", "xls",  "xlsx", "xml", "yaml", "zip"});
  return std::ranges::count(kFormats, Lower(suffix)) > 0;
}

void LooseQuery::Add(std::string_view parameter, Parameters& parameters) const {
  const size_t equals = std::min(parameter.find('='), parameter.size());
  std::string name = Decoded(Spaced(parameter.substr(0, equals)));
  if (name.find('[') < name.rfind(']') + 1) name.resize(name.find('['));
  name = FoldedName(name);
  if (!wanted_.contains(name)) return;
  auto& values = parameters[name];
  if (values.size() > kMostValues) return;
  auto forms = FormsOfValue(parameter.substr(std::min(equals + 1, parameter.size())));
  if (std::ranges::count(values, forms) == 0) values.push_back(std::move(forms));
}

const LooseQuery::Parameters& LooseQuery::parameters() {
  if (parameters_) return *parameters_;
  Parameters& parameters = parameters_.emplace();
  const size_t mark = target_.find('?');
  if (mark == kNone) return parameters;
  for (const std::string_view parameter : Split(target_.substr(mark + 1), '&')) {
    Add(parameter, parameters);
    // Some split at a semicolon too.
    if (parameter.find(';') == kNone) continue;
    for (const std::string_view part : Split(parameter.substr(parameter.find(';') + 1), ';'))
      Add(part, parameters);
  }
  return parameters;
}

}  // namespace keysieve

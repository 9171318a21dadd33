#include "config/guard_config.h"

#include <algorithm>
#include <map>
#include <set>

#include "config/values.h"
#include "protocol/path_pattern.h"
#include "redis/redisson_layout.h"

namespace keysieve {
namespace {

Result<std::optional<std::chrono::minutes>> ParseRebuildAt(const std::string& text) {
  if (text == "never") return std::nullopt;
  KS_ASSIGN(const auto time, ParseTimeOfDay(text));
  return time;
}

void ReadRate(ConfigSection& section, double& rate) {
  section.Read("false_positive_rate", rate);
  if (const auto shape = PlanFilter(FilterKind::kClassic, 1, rate); !shape.ok()) {
    section.Reject("false_positive_rate", shape.error().message);
  }
}

GuardOptions ReadGuard(ConfigSection section, const std::string& name, bool follow_log,
                       std::map<std::string, std::string>& filter_names) {
  GuardOptions guard{.name = name};
  section.Require("table", "TABLE");
  section.Require("key", "COLUMN");
  section.Read("table", guard.table.table, NotEmpty);
  section.Read("key", guard.table.key, NotEmpty);
  section.Read("columns", guard.table.columns);
  section.Choose("filter", guard.filter,
                 {{"blocked", FilterKind::kBlocked},
                  {"classic", FilterKind::kClassic},
                  {"none", std::nullopt}});
  ReadRate(section, guard.false_positive_rate);
  section.Read("ttl", guard.ttl, ParseDuration);
  section.Read("null_ttl", guard.null_ttl, ParseDuration);
  section.Choose("consistency", guard.consistency,
                 {{"strict", Consistency::kStrict}, {"bounded", Consistency::kBounded}});
  if (!follow_log) guard.consistency = Consistency::kNoFeed;
  section.Read("max_staleness", guard.max_staleness, DurationBetween("1ms", "1d"));
  section.Read("rebuild_at", guard.rebuild_at, ParseRebuildAt);
  section.Choose("malformed_keys", guard.reject_malformed_keys,
                 {{"pass", false}, {"reject", true}});
  section.Read("shadow", guard.shadow);
  section.Read("audit_rate", guard.audit_rate, 0, 1000);
  section.Read("aliases", guard.aliases);
  for (const std::string& alias : guard.aliases) {
    if (filter_names.try_emplace(alias, name).first->second == name) continue;
    section.Reject("aliases",
                   Cat(Quote(alias, '"'), " already names the guard ", filter_names[alias]));
  }
  section.Read("routes", guard.routes);
  for (const std::string& route : guard.routes) {
    const auto pattern = PathPattern::Parse(route);
    if (!pattern.ok()) section.Reject("routes", pattern.error().message);
  }
  return guard;
}

MirrorOptions ReadMirror(ConfigSection& section, const GuardOptions& guard, const Config& config,
                         const std::filesystem::path& folder) {
  using enum MirrorOptions::Layout;
  using Codec = MirrorOptions::Codec;
  using JavaType = MirrorOptions::JavaType;
  MirrorOptions mirror{.rate = guard.false_positive_rate};
  section.Require("layout", "redisson");
  section.Choose("layout", mirror.layout,
                 {{"redisbloom", kRedisBloom}, {"redisson", kRedisson}, {"file", kFile}});
  if (mirror.layout == kFile) {
    section.Require("path", "/run/keysieve/NAME");
    section.Read("path", mirror.name, NotEmpty);
    mirror.name = (folder / mirror.name).lexically_normal();
    if (!guard.filter)
      section.Reject("layout", "a file mirror is a copy of the guard's filter, and it has none");
    return mirror;
  }
  if (!config.redis) section.Reject("layout", "needs a [redis] section");
  section.Require("key", "NAME");
  section.Read("key", mirror.name, NotEmpty);
  int capacity = 0;
  section.Read("capacity", capacity, 1, 2'000'000'000);
  mirror.capacity = capacity;
  ReadRate(section, mirror.rate);
  section.Choose(
      "codec", mirror.codec,
      {{"string", Codec::kString}, {"kryo5", Codec::kKryo5}, {"marshalling", Codec::kMarshalling}});
  section.Choose(
      "java_type", mirror.java_type,
      {{"String", JavaType::kString}, {"Long", JavaType::kLong}, {"Integer", JavaType::kInteger}});
  for (const char* key : {"codec", "java_type"}) {
    if (mirror.layout != kRedisson && section.Has(key)) section.Reject(key, "is for redisson only");
  }
  if (mirror.layout == kRedisson && capacity > 0) {
    const auto shape = redis::redisson::ShapeFor(capacity, mirror.rate);
    if (!shape.ok()) section.Reject("capacity", shape.error().message);
  }
  return mirror;
}

bool IsGuardName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxGuardName &&
         std::ranges::all_of(name, IsGuardNameCharacter);
}

}  // namespace

void ReadGuards(ConfigSection guards, const std::filesystem::path& folder, Config& config) {
  std::map<std::string, std::string> filter_names;
  std::set<std::string> mirror_names;
  for (const std::string& name : guards.Keys()) filter_names[name] = name;
  for (const std::string& name : guards.Keys()) {
    if (!IsGuardName(name))
      guards.Reject(name, "a guard's name is up to 64 letters, digits, _ and -");
    ConfigSection section = guards.Child(name);
    GuardOptions guard = ReadGuard(section, name, config.database.follow_log, filter_names);
    for (ConfigSection& mirror : section.Children("mirrors")) {
      guard.mirrors.push_back(ReadMirror(mirror, guard, config, folder));
      if (mirror_names.insert(guard.mirrors.back().name).second) continue;
      mirror.Reject(mirror.Has("path") ? "path" : "key", "another mirror has that name");
    }
    config.guards.push_back(std::move(guard));
  }
  for (const auto& [name, guard] : filter_names) {
    const auto other = filter_names.find(config.listen.key_prefix + name);
    if (other == filter_names.end() || other->second == guard) continue;
    guards.Reject(other->second, Cat("with listen.key_prefix, the name ", other->first,
                                     " could also mean the guard ", guard, "; rename one of them"));
  }
}

}  // namespace keysieve

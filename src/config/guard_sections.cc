#include "config/guard_sections.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "config/values.h"
#include "db/condition.h"
#include "db/table_pattern.h"
#include "gate/route_pattern.h"
#include "key/composite.h"
#include "redis/redisson_layout.h"

namespace keysieve {
namespace {

void ReadRate(ConfigSection& section, double& rate) {
  section.Read("false_positive_rate", rate);
  if (const auto shape = PlanFilter(FilterKind::kClassic, 1, rate); !shape.ok()) {
    section.Reject("false_positive_rate", shape.error().message);
  }
}

void ReadPreload(ConfigSection& section, Preload& preload) {
  if (!section.Has("preload")) return;
  if (section.HasText("preload")) {
    std::string text;
    section.Read("preload", text);
    if (text != "auto") section.Reject("preload", R"(expected "auto", or true or false unquoted)");
    return;
  }
  bool always = false;
  section.Read("preload", always);
  preload = always ? Preload::kAlways : Preload::kNever;
}

TableSpec ReadTable(ConfigSection& section) {
  TableSpec table;
  if (!section.Has("tables")) section.Require("table", "TABLE");
  section.Require("key", "COLUMN");
  section.Read("table", table.table, NotEmpty);
  if (section.HasText("key")) {
    section.Read("key", table.key.emplace_back(), NotEmpty);
  } else {
    section.Read("key", table.key);
    if (table.key.empty() || table.key.size() > kMaxKeyParts) {
      section.Reject("key", Cat("expected a column, or a list of up to ", kMaxKeyParts));
    }
  }
  section.Read("indexed", table.indexed);
  section.Read("columns", table.columns);
  section.Read("where", table.where, [](const std::string& text) -> Result<std::string> {
    KS_TRY(Condition::Parse(text));
    return text;
  });
  section.Choose("rows", table.all_rows, {{"first", false}, {"all", true}});
  int max_rows = static_cast<int>(table.max_rows);
  section.Read("max_rows", max_rows, 1, 100'000);
  table.max_rows = max_rows;
  section.Choose("big_integers", table.big_integers_as_strings,
                 {{"number", false}, {"string", true}});
  section.Choose("uuid", table.binary_keys,
                 {{"plain", KeyType::kBinaryUuid}, {"swapped", KeyType::kSwappedUuid}});
  return table;
}

// Its databases and tables. One table in one database is no shard, however it is written.
void ReadPlaces(ConfigSection& section, const Config& config, GuardOptions& guard) {
  std::vector<std::string> known;
  known.reserve(config.databases.size());
  for (const auto& [name, database] : config.databases) known.push_back(name);
  if (known.size() == 1) guard.databases = known;
  section.Read("databases", guard.databases);
  const std::string expected =
      "expected a list of one or more of these, each once: " + Join(known, ", ");
  if (guard.databases.empty()) section.Reject("databases", expected);
  for (const std::string& name : guard.databases) {
    if (!config.databases.contains(name) || std::ranges::count(guard.databases, name) > 1)
      section.Reject("databases", Cat(expected, "; check ", Quote(name, '"')));
  }

  std::vector<std::string>& tables = guard.tables;
  section.Read("tables", tables);
  if (section.Has("tables") && section.Has("table"))
    section.Reject("tables", "goes in place of table");
  if (section.Has("tables") && (tables.empty() || std::ranges::count(tables, "") > 0))
    section.Reject("tables", R"(expected a list such as ["orders_*", "archive.orders"])");
  const bool has_wildcard = std::ranges::any_of(tables, HasWildcard);
  if (tables.empty()) tables = {std::exchange(guard.table.table, "")};
  if (tables.size() == 1 && !has_wildcard && guard.databases.size() == 1)
    guard.table.table = std::exchange(tables, {})[0];
}

void TurnOffReads(ConfigSection& section, GuardOptions& guard) {
  const auto refuse = [&section](const char* key, bool on) {
    if (on && section.Has(key)) section.Reject(key, "needs reads, and indexed = false has none");
  };
  refuse("audit_rate", std::exchange(guard.audit_rate, 0) > 0);
  refuse("null_ttl", std::exchange(guard.null_ttl, {}) > Duration::zero());
  refuse("filter", !guard.filter);
}

GuardOptions ReadGuard(ConfigSection section, const std::string& name, const Config& config,
                       std::map<std::string, std::string>& filter_names) {
  GuardOptions guard{.name = name, .filter = FilterKind::kAuto};
  guard.table = ReadTable(section);
  ReadPlaces(section, config, guard);
  const bool follow_log = std::ranges::all_of(guard.databases, [&](const std::string& each) {
    return !config.databases.contains(each) || config.databases.at(each).follow_log;
  });
  if (guard.sharded() && !follow_log) {
    section.Reject(
        section.Has("databases") ? "databases" : "tables",
        R"(a guard of several tables needs the change log, which tells where each row is; remove feed = "none")");
  }
  section.Choose("filter", guard.filter,
                 {{"auto", FilterKind::kAuto},
                  {"exact", FilterKind::kExact},
                  {"blocked", FilterKind::kBlocked},
                  {"classic", FilterKind::kClassic},
                  {"none", std::nullopt}});
  ReadRate(section, guard.false_positive_rate);
  section.Read("ttl", guard.ttl, ParseDuration);
  section.Read("null_ttl", guard.null_ttl, ParseDuration);
  ReadPreload(section, guard.preload);
  section.Read("fresh_rows", guard.fresh_rows);
  section.Choose("consistency", guard.consistency,
                 {{"strict", Consistency::kStrict}, {"bounded", Consistency::kBounded}});
  if (!follow_log) guard.consistency = Consistency::kNoFeed;
  section.Read("max_staleness", guard.max_staleness, DurationBetween("1ms", "1d"));
  section.Read("rebuild_at", guard.rebuild_at, ParseRebuildAt);
  section.Choose("malformed_keys", guard.reject_malformed_keys,
                 {{"pass", false}, {"reject", true}});
  section.Read("shadow", guard.shadow);
  section.Read("audit_rate", guard.audit_rate, 0, 1000);
  if (!guard.table.indexed) TurnOffReads(section, guard);
  section.Read("aliases", guard.aliases);
  for (const std::string& alias : guard.aliases) {
    if (filter_names.try_emplace(alias, name).first->second == name) continue;
    section.Reject("aliases",
                   Cat(Quote(alias, '"'), " already names the guard ", filter_names[alias]));
  }
  section.Read("miss_allowance", guard.miss_allowance);
  if (guard.miss_allowance != 0 && !(guard.miss_allowance >= 0.1 && guard.miss_allowance <= 1e6))
    section.Reject("miss_allowance", "expected 0, or from 0.1 to 1000000 misses a second");
  section.Read("routes", guard.routes);
  for (const std::string& route : guard.routes) {
    const auto pattern = RoutePattern::Parse(route, guard.table.key);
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

}  // namespace

void ReadGuards(ConfigSection guards, const std::filesystem::path& folder, Config& config) {
  std::map<std::string, std::string> filter_names;
  std::set<std::string> mirror_names;
  for (const std::string& name : guards.Keys()) filter_names[name] = name;
  for (const std::string& name : guards.Keys()) {
    if (!IsName(name)) guards.Reject(name, "a guard's name is up to 64 letters, digits, _ and -");
    ConfigSection section = guards.Child(name);
    GuardOptions guard = ReadGuard(section, name, config, filter_names);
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

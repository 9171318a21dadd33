#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "filter/sizing.h"
#include "guard/source.h"

// What the config says about one guard. docs/configuration.md explains each setting.
namespace keysieve {

// As of when "absent" is true.
enum class Consistency {
  kStrict,   // The lookup's arrival.
  kBounded,  // At most max_staleness before it.
  kNoFeed,   // The last rebuild, plus announced keys.
};

enum class Preload { kAuto, kAlways, kNever };

// A copy of a guard's filter that others read without asking keysieve.
struct MirrorOptions {
  enum class Layout { kRedisBloom, kRedisson, kFile };
  enum class Codec { kString, kKryo5, kMarshalling };
  enum class JavaType { kString, kLong, kInteger };

  Layout layout = Layout::kRedisBloom;
  std::string name;       // Its key, or its path.
  uint64_t capacity = 0;  // 0 adopts what the clients created.
  double rate = 0.01;
  Codec codec = Codec::kString;
  JavaType java_type = JavaType::kString;

  bool operator==(const MirrorOptions&) const = default;
};

// The name of the config's [database].
inline constexpr const char* kDefaultDatabase = "default";

struct GuardOptions {
  bool sharded() const { return !tables.empty(); }
  // For one table of a sharded guard.
  TableSpec ShardSpec(std::string table_name) const;

  std::string name;
  TableSpec table;  // Without a table's name, if it is sharded.
  std::vector<std::string> databases = {kDefaultDatabase};
  std::vector<std::string> tables;  // Patterns, if it is sharded.
  std::optional<FilterKind> filter = FilterKind::kBlocked;
  double false_positive_rate = 0.01;
  Duration ttl = std::chrono::hours(1);
  Duration null_ttl = std::chrono::minutes(5);
  Preload preload = Preload::kAuto;
  bool fresh_rows = false;
  Consistency consistency = Consistency::kStrict;
  Duration max_staleness = std::chrono::milliseconds(100);
  // After local midnight.
  std::optional<std::chrono::minutes> rebuild_at = std::chrono::hours(3);
  // What a check says of a malformed key: absent if true, else maybe.
  bool reject_malformed_keys = false;
  bool shadow = false;
  int audit_rate = 10;               // Keys a second.
  std::vector<std::string> aliases;  // For BF.* commands.
  std::vector<std::string> routes;   // For the gate.
  double miss_allowance = 10;        // Misses a second that the gate leaves to the application.
  std::vector<MirrorOptions> mirrors;

  bool operator==(const GuardOptions&) const = default;
};

// Fails if a setting needs another kind of key than the table has.
Status CheckFit(const GuardOptions& options, const Source& source);

}  // namespace keysieve

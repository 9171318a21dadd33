#include "daemon/redis_services.h"

#include "base/text.h"
#include "redis/redisson_layout.h"

namespace keysieve {
namespace {

using Layout = MirrorOptions::Layout;

Status CheckMirror(redis::Client& client, const MirrorOptions& mirror, Findings& findings) {
  const std::string& name = mirror.name;
  const bool redisson = mirror.layout == Layout::kRedisson;
  const Result<redis::Reply> type = client.Call(name, {"TYPE", name});
  KS_TRY(type);
  if (type->text != "none" && !redis::IsTypeOf(mirror.layout, type->text)) {
    return Error{Cat("the key holds a ", type->text, "; give the mirror another key")};
  }
  KS_TRY(client.Call(name, {"EVAL", "return 1", "1", name}));
  if (!redisson && !client.Call(name, {"BF.EXISTS", name, ""}).ok()) {
    return Error{
        "Redis has no BF.* commands for us; load the RedisBloom module or valkey-bloom, and allow "
        "them"};
  }
  if (const std::string config = redis::redisson::ConfigKeyOf(name);
      redisson && mirror.capacity == 0) {
    KS_ASSIGN(const redis::Reply exists, client.Call(config, {"EXISTS", config}));
    if (exists.integer == 0) {
      findings.Warn(Cat("mirror ", name, " waits for a client's tryInit; or give it a capacity"));
    }
  }
  const Result<redis::Reply> memory = client.Call(name, {"INFO", "memory"});
  if (!memory.ok()) {
    findings.Warn("cannot read Redis's eviction policy: " + memory.error().message);
  } else if (memory->text.find("maxmemory_policy:allkeys") != std::string::npos) {
    findings.Warn(Cat("Redis's maxmemory-policy is allkeys-*, so it can evict mirror ", name,
                      ", whose readers then deny every key until it is rebuilt; run: CONFIG SET "
                      "maxmemory-policy volatile-lru"));
  } else if (memory->text.find("policy:volatile-ttl") != std::string::npos ||
             memory->text.find("policy:volatile-random") != std::string::npos) {
    findings.Warn(
        Cat("a full Redis would evict the lease of mirror ", name,
            ", and each time it is rebuilt; run: CONFIG SET maxmemory-policy volatile-lru"));
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<RedisServices>> RedisServices::Start(const redis::Options& options) {
  auto services = std::make_unique<RedisServices>();
  KS_ASSIGN(auto quick, redis::Client::Start(options));
  services->rows_ = redis::NewRowStore(std::move(quick));
  redis::Options patient = options;
  patient.timeout = std::max<Duration>(options.timeout, std::chrono::seconds(1));
  KS_ASSIGN(services->patient_, redis::Client::Start(patient));
  services->lock_ = redis::NewScanLock(*services->patient_);
  return services;
}

std::unique_ptr<Mirror> RedisServices::NewMirror(const MirrorOptions& options) {
  return options.layout == Layout::kRedisson ? redis::NewRedissonMirror(*patient_, options)
                                             : redis::NewRedisBloomMirror(*patient_, options);
}

Findings RedisServices::Check(std::span<const GuardOptions> guards) {
  Findings findings;
  const std::string name = "keysieve:scan:";
  const Result<redis::Reply> probe =
      patient_->Call(name, {"EVAL", "return redis.call('GET', KEYS[1])", "1", name});
  if (!probe.ok()) findings.Warn("nodes would share nothing: " + probe.error().message);
  for (const GuardOptions& guard : guards) {
    for (const MirrorOptions& mirror : guard.mirrors) {
      if (mirror.layout == Layout::kFile) continue;
      const Status checked = CheckMirror(*patient_, mirror, findings);
      if (!checked.ok()) findings.Block(Cat("mirror ", mirror.name, ": ", checked.error().message));
    }
  }
  return findings;
}

}  // namespace keysieve

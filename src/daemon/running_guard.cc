#include "daemon/running_guard.h"

#include "base/text.h"

namespace keysieve {

RunningGuard::RunningGuard(const GuardOptions& options, const GuardContext& context,
                           ChangeFeed& feed, RedisServices* redis, const std::string& state_dir)
    : redis_(redis),
      guard_(std::make_shared<Guard>(options, context)),
      rebuilder_(*guard_, feed, redis == nullptr ? nullptr : &redis->lock(), state_dir) {}

Status RunningGuard::Attach() {
  const GuardOptions& options = guard_->options();
  const Status attached = rebuilder_.Attach();
  if (!attached.ok()) return Error{Cat("guard ", options.name, ": ", attached.error().message)};
  const bool integers = guard_->trust().view()->source->codec().type() == KeyType::kInteger;
  for (const MirrorOptions& mirror : options.mirrors) {
    if (integers || mirror.java_type == MirrorOptions::JavaType::kString) continue;
    return Error{Cat("mirror ", mirror.name, ": the key of guard ", options.name,
                     " is not an integer, so java_type must be \"String\"")};
  }
  return {};
}

void RunningGuard::StartBuilding() {
  builder_ = std::jthread([this](const std::stop_token& stop) { rebuilder_.Run(stop); });
  if (guard_->options().audit_rate == 0) return;
  auditing_ = std::jthread([this](const std::stop_token& stop) { auditor_.Run(stop); });
}

void RunningGuard::StartMirrors() {
  const std::vector<MirrorOptions>& mirrors = guard_->options().mirrors;
  for (size_t i = 0; i < mirrors.size(); ++i) {
    if (mirrors[i].layout == MirrorOptions::Layout::kFile) {
      files_.emplace_back(*guard_, i);
    } else {
      mirrors_.emplace_back(*guard_, i, redis_->NewMirror(mirrors[i]), redis_->lock());
    }
  }
}

}  // namespace keysieve

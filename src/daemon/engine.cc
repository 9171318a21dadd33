#include "daemon/engine.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/databases.h"

namespace keysieve {
namespace {

FenceOptions FenceOptionsFor(const Config& config) {
  FenceOptions options{.interval = config.database.fence_interval,
                       .timeout = config.database.endpoint.timeout / 4};
  for (const GuardOptions& guard : config.guards) {
    const bool leases =
        std::ranges::count(guard.mirrors, MirrorOptions::Layout::kFile, &MirrorOptions::layout) > 0;
    if (guard.consistency != Consistency::kBounded && !leases) continue;
    options.heartbeat = std::min(options.heartbeat, guard.max_staleness / 3);
  }
  return options;
}

}  // namespace

Engine::Engine(const Config& config)
    : memory_{SieveCache(config.cache.row_bytes), SieveCache(config.cache.null_bytes)},
      budget_({.connections = config.database.connections,
               .reads_per_second = static_cast<double>(config.database.max_reads_per_second),
               .max_wait = config.database.endpoint.timeout / 2,
               .gathering = std::chrono::milliseconds(1)},
              SystemClock()),
      readers_(budget_, SystemClock()) {}

Status Engine::Check(const Config& config) {
  const Findings findings = database_->Check(config.Tables(), config.database.follow_log);
  if (!findings.blockers.empty()) {
    const size_t others = findings.blockers.size() - 1;
    return Error{Cat(findings.blockers[0],
                     others == 0 ? "" : Cat(" (keysieve doctor shows ", others, " more)"))};
  }
  for (const std::string& warning : findings.warnings) LogWarning(warning);
  return {};
}

Result<std::unique_ptr<Engine>> Engine::Start(const Config& config) {
  std::unique_ptr<Engine> engine(new Engine(config));
  engine->database_ = NewDatabase(config.database.endpoint);
  // All is checked first, so that a start which fails leaves nothing behind in the database.
  KS_TRY(engine->Check(config));
  if (config.redis) {
    KS_ASSIGN(engine->redis_, RedisServices::Start(*config.redis));
  }
  if (config.database.follow_log) {
    engine->state_dir_ = config.state_dir;  // Without a feed, nothing tells how old a snapshot is.
    std::error_code error;
    if (!config.state_dir.empty()) std::filesystem::create_directories(config.state_dir, error);
    if (error) return Error{Cat("cannot make state_dir ", config.state_dir, ": ", error.message())};
    engine->feed_ = engine->database_->OpenFeed();
    engine->feed_fence_.emplace(*engine->feed_, FenceOptionsFor(config), SystemClock());
  } else {
    LogWarning(kNoFeedWarning);
    engine->feed_ = NewSilentFeed(*engine->database_);
  }
  KS_ASSIGN(engine->guards_, engine->StartChanged(config));
  for (const GuardOptions& guard : config.guards)
    engine->shadow_in_file_[guard.name] = guard.shadow;
  if (engine->feed_fence_) {
    engine->fence_thread_ = std::jthread(
        [&fence = *engine->feed_fence_](const std::stop_token& stop) { fence.Run(stop); });
  }
  for (const auto& [name, running] : engine->guards_) running->StartMirrors();
  return engine;
}

// Those guards of `config` that do not run as it says.
Result<Engine::Running> Engine::StartChanged(const Config& config) {
  Running started;
  for (const GuardOptions& options : config.guards) {
    const auto old = guards_.find(options.name);
    GuardOptions but_for_shadow = options;  // Which is switched in place.
    if (old != guards_.end()) but_for_shadow.shadow = old->second->guard()->options().shadow;
    if (old != guards_.end() && old->second->guard()->options() == but_for_shadow) continue;
    started[options.name] =
        std::make_shared<RunningGuard>(options, context(), *feed_, redis_.get(), state_dir_);
    KS_TRY(started[options.name]->Attach());
  }
  for (const auto& [name, running] : started) {
    if (guards_.contains(name)) guards_[name]->guard()->HandOverTo(running->guard());
    running->StartBuilding();
  }
  return started;
}

Status Engine::SetGuards(const Config& config, const std::function<bool()>& keep_waiting,
                         const std::function<void(GuardMap)>& publish) {
  KS_TRY(Check(config));
  KS_ASSIGN(const Running started, StartChanged(config));
  const auto still_building = [this](const auto& entry) {
    const GuardStatus status = entry.second->guard()->status();
    return guards_.contains(entry.first) && status.generation == 0 && status.rebuild.failures < 5;
  };
  while (std::ranges::any_of(started, still_building) && keep_waiting()) {
  }

  for (const auto& [name, running] : started) {
    const GuardStatus status = running->guard()->status();
    if (!guards_.contains(name) || status.generation > 0) continue;
    return Error{
        Cat("guard ", name, " cannot build: ", status.rebuild.last_error.value_or("stopped"))};
  }
  Running old = std::exchange(guards_, started);
  for (const GuardOptions& options : config.guards) {
    const auto before = old.find(options.name);
    const bool was_set = std::exchange(shadow_in_file_[options.name], options.shadow);
    if (before == old.end()) continue;
    guards_.insert(*before);
    // The switch at run time stands, unless the file has changed that setting.
    guards_[options.name]->guard()->SetShadow(
        was_set == options.shadow ? before->second->guard()->shadow() : options.shadow);
  }
  if (feed_fence_) feed_fence_->SetHeartbeat(FenceOptionsFor(config).heartbeat);
  publish(guards());
  old.clear();
  for (const auto& [name, running] : started) running->StartMirrors();
  return {};
}

GuardMap Engine::guards() const {
  GuardMap guards;
  for (const auto& [name, running] : guards_) guards[name] = running->guard();
  return guards;
}

GuardContext Engine::context() {
  Fence& fence = feed_fence_ ? static_cast<Fence&>(*feed_fence_) : no_fence_;
  return {SystemClock(), fence, budget_, memory_, redis_ ? &redis_->rows() : nullptr};
}

}  // namespace keysieve

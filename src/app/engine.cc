#include "app/engine.h"

#include "app/database_url.h"
#include "base/log.h"
#include "base/text.h"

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
               .max_wait = config.database.endpoint.timeout / 2},
              SystemClock()),
      readers_(budget_, SystemClock()) {}

Result<std::unique_ptr<Engine>> Engine::Start(const Config& config) {
  std::unique_ptr<Engine> engine(new Engine(config));
  engine->database_ = NewDatabase(config.database.endpoint);
  // All is checked first, so that a start which fails leaves nothing behind in the database.
  const Findings findings = engine->database_->Check(config.Tables(), config.database.follow_log);
  if (!findings.blockers.empty()) {
    const size_t others = findings.blockers.size() - 1;
    return Error{Cat(findings.blockers[0],
                     others == 0 ? "" : Cat(" (keysieve doctor shows ", others, " more)"))};
  }
  for (const std::string& warning : findings.warnings) LogWarning(warning);

  FeedFence* fence = nullptr;
  if (config.database.follow_log) {
    engine->feed_ = engine->database_->OpenFeed();
    auto made = std::make_unique<FeedFence>(*engine->feed_, FenceOptionsFor(config), SystemClock());
    fence = made.get();
    engine->fence_ = std::move(made);
  } else {
    LogWarning(kNoFeedWarning);
    engine->feed_ = NewSilentFeed(*engine->database_);
    engine->fence_ = std::make_unique<NoFence>();
  }
  if (config.redis) {
    KS_ASSIGN(engine->redis_, RedisServices::Start(*config.redis));
  }
  // Without a feed, nothing could tell how old a snapshot is.
  const std::string state_dir = fence == nullptr ? "" : config.state_dir;
  std::error_code error;
  if (!state_dir.empty()) std::filesystem::create_directories(state_dir, error);
  if (error) return Error{Cat("cannot make state_dir ", state_dir, ": ", error.message())};

  for (const GuardOptions& options : config.guards) {
    KS_TRY(engine->guards_
               .emplace_back(options, engine->context(), *engine->feed_, engine->redis_.get(),
                             state_dir)
               .Attach());
  }
  if (fence != nullptr) {
    engine->fence_thread_ =
        std::jthread([fence](const std::stop_token& stop) { fence->Run(stop); });
  }
  for (RunningGuard& guard : engine->guards_) guard.Start();
  return engine;
}

GuardMap Engine::guards() const {
  GuardMap guards;
  for (const RunningGuard& running : guards_)
    guards[running.guard()->options().name] = running.guard();
  return guards;
}

GuardContext Engine::context() {
  return {SystemClock(), *fence_, budget_, memory_, redis_ ? &redis_->rows() : nullptr};
}

}  // namespace keysieve

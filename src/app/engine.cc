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
    if (guard.consistency != Consistency::kBounded) continue;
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
  for (const GuardOptions& options : config.guards) {
    const auto& guard = engine->guards_[options.name] =
        std::make_shared<Guard>(options, engine->context());
    const Status attached = engine->rebuilders_.emplace_back(*guard, *engine->feed_).Attach();
    if (!attached.ok()) return Error{Cat("guard ", options.name, ": ", attached.error().message)};
  }

  const auto run = [&engine](auto& part) {
    engine->threads_.emplace_back([&part](const std::stop_token& stop) { part.Run(stop); });
  };
  if (fence != nullptr) run(*fence);
  for (Rebuilder& rebuilder : engine->rebuilders_) run(rebuilder);
  return engine;
}

}  // namespace keysieve

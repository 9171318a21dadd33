#include "app/engine.h"

#include "base/log.h"
#include "base/text.h"
#include "db/sqlite/sqlite.h"

namespace keysieve {
namespace {

FenceOptions FenceOptionsFor(const Config& config) {
  FenceOptions options{.interval = config.database.fence_interval,
                       .timeout = config.database.timeout / 4};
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
               .max_wait = config.database.timeout / 2},
              SystemClock()),
      readers_(budget_, SystemClock()) {}

Result<std::unique_ptr<Engine>> Engine::Start(const Config& config) {
  std::unique_ptr<Engine> engine(new Engine(config));
  engine->database_ = sqlite::NewDatabase(config.database.sqlite_path, config.database.timeout);
  const auto about = [](const GuardOptions& guard, const Error& error) {
    return Error{Cat("guard ", guard.name, ": ", error.message)};
  };
  // All are checked first, so that a start which fails leaves nothing behind in the database.
  for (const GuardOptions& guard : config.guards) {
    const auto source = engine->database_->Open(guard.table);
    if (!source.ok()) return about(guard, source.error());
  }

  FeedFence* fence = nullptr;
  if (config.database.follow_log) {
    KS_ASSIGN(engine->feed_, engine->database_->OpenFeed());
    auto made = std::make_unique<FeedFence>(*engine->feed_, FenceOptionsFor(config), SystemClock());
    fence = made.get();
    engine->fence_ = std::move(made);
  } else {
    LogWarning(
        "feed = \"none\": a new row is denied until it is announced or the filter is rebuilt");
    engine->feed_ = NewSilentFeed(*engine->database_);
    engine->fence_ = std::make_unique<NoFence>();
  }
  for (const GuardOptions& options : config.guards) {
    const auto& guard = engine->guards_[options.name] =
        std::make_shared<Guard>(options, engine->context());
    const Status attached = engine->rebuilders_.emplace_back(*guard, *engine->feed_).Attach();
    if (!attached.ok()) return about(options, attached.error());
  }

  const auto run = [&engine](auto& part) {
    engine->threads_.emplace_back([&part](const std::stop_token& stop) { part.Run(stop); });
  };
  if (fence != nullptr) run(*fence);
  for (Rebuilder& rebuilder : engine->rebuilders_) run(rebuilder);
  return engine;
}

}  // namespace keysieve

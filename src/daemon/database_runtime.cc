#include "daemon/database_runtime.h"

#include <algorithm>

#include "db/mysql/client.h"
#include "db/postgres/client.h"
#include "db/sqlite/client.h"

namespace keysieve {

std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint) {
  if (endpoint.kind == DatabaseKind::kMysql) return mysql::NewDatabase(endpoint);
  if (endpoint.kind == DatabaseKind::kPostgres) return postgres::NewDatabase(endpoint);
  return sqlite::NewDatabase(endpoint.name, endpoint.timeout);
}

DatabaseRuntime::DatabaseRuntime(const DatabaseConfig& config, std::string name)
    : config_(config),
      name_(std::move(name)),
      database_(NewDatabase(config.endpoint)),
      budget_({.connections = config.connections,
               .reads_per_second = static_cast<double>(config.max_reads_per_second),
               .max_wait = config.endpoint.timeout / 2,
               .gathering = std::chrono::milliseconds(1),
               .patient_gathering = std::chrono::milliseconds(15)},
              SystemClock()) {
  database_->LeaveRoom();
  expiry_.Start();
}

void DatabaseRuntime::OpenFeed() {
  feed_ = config_.follow_log
              ? database_->OpenFeed()
              : std::make_unique<NoFeed>(std::bind_front(&Database::Open, database_.get()));
  if (!config_.follow_log) return;
  const FenceOptions options{.interval = config_.fence_interval,
                             .max_wait = config_.max_fence_wait,
                             .timeout = config_.endpoint.timeout / 4,
                             .database = name_};
  feed_fence_.emplace(*feed_, options, SystemClock());
}

void DatabaseRuntime::StartFences() {
  if (feed_fence_) fence_thread_ = std::jthread(std::bind_front(&FeedFence::Run, &*feed_fence_));
  if (!feed_fence_) ping_.Start();
}

NextRun DatabaseRuntime::Ping() {
  const Status answered = database_->Ping();
  ping_error_.Set(std::make_shared<std::optional<std::string>>(
      answered.ok() ? std::nullopt : std::optional(answered.error().message)));
  return NextRun::Every(std::chrono::seconds(5));
}

std::optional<std::string> DatabaseRuntime::problem() const {
  return feed_fence_ ? feed_fence_->fault() : *ping_error_.Get();
}

void DatabaseRuntime::SetGuards(std::span<const GuardOptions> guards) {
  budget_.SetUsers(guards.size(), std::ranges::any_of(guards, &GuardOptions::sharded));
  // SQLite's log is read only by fences, and they cost no server anything.
  Duration heartbeat =
      std::chrono::milliseconds(config_.endpoint.kind == DatabaseKind::kSqlite ? 100 : 1000);
  for (const GuardOptions& guard : guards) {
    const bool leases =
        std::ranges::count(guard.mirrors, MirrorOptions::Layout::kFile, &MirrorOptions::layout) > 0;
    if (guard.consistency != Consistency::kBounded && !leases) continue;
    heartbeat = std::min(heartbeat, guard.max_staleness / 3);
  }
  if (feed_fence_) feed_fence_->SetHeartbeat(heartbeat);
}

void DatabaseRuntime::StopThreads() {
  readers_.reset();
  expiry_.Stop();
  ping_.Stop();
  fence_thread_ = {};
}

}  // namespace keysieve

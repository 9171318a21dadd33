#include "shard/shard_group.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "shard/key_agreement.h"

namespace keysieve {

using namespace std::chrono_literals;

ShardGroup::ShardGroup(ShardHost host, const GuardOptions& options, ShardEvents& events,
                       SharedCache* shared, Admit admit)
    : host_(std::move(host)),
      options_(options),
      events_(events),
      admit_(std::move(admit)),
      shared_rows_(NewSharedRows(shared, events.clock, options.ttl, host_.budget)) {}

ShardGroup::List ShardGroup::list() const {
  const MutexLock lock(mutex_);
  List list{.doubt = doubt_};
  list.shards.reserve(shards_.size());
  for (const auto& [table, shard] : shards_) list.shards.push_back(shard);
  return list;
}

// This comes before any fence that is sent after the table has a row. So no row of it is denied.
void ShardGroup::OnTable(const std::string& name) {
  const MutexLock lock(mutex_);
  if (const auto known = shards_.find(name); known != shards_.end()) {
    known->second->named = true;
    return;
  }
  if (!named_.insert(name).second) return;
  const std::string reason = ShardName(host_.name, name) + " is new";
  doubt_ = reason;
  ++doubts_;
  events_.OnLoss(reason);
}

void ShardGroup::OnGap(const std::string& reason) {
  if (shared_rows_) shared_rows_->ledger().OnGap(reason);
  const MutexLock lock(mutex_);
  doubt_ = reason;
  ++doubts_;
  events_.OnLoss(Cat("database ", host_.name, ": ", reason));
}

void ShardGroup::OnPosition(const LogPosition& position) {
  if (shared_rows_) shared_rows_->ledger().OnPosition(position);
}

// A shard leaves only if the feed has lost it, the list lacks it, and it has not been named since.
Status ShardGroup::Relist() {
  MutexLock lock(mutex_);
  const uint64_t doubts = doubts_;
  std::vector<std::string> named(named_.begin(), named_.end());
  const std::set<std::string> heard_of = std::exchange(named_, {});
  std::set<std::string> lost;
  for (const auto& [table, shard] : shards_) {
    shard->named = false;
    if (!shard->state().followed) named.push_back(*lost.insert(table).first);
  }
  lock.unlock();
  const auto listed = host_.feed.WatchTables(options_.tables, named, *this);

  lock.lock();
  ++events_.version;
  named_at_failure_ = 0;
  if (!listed.ok()) {
    named_.insert(heard_of.begin(), heard_of.end());
    named_at_failure_ = named_.size();
    if (doubt_ || !lost.empty()) doubt_ = listed.error().message;
    return listed.error();
  }
  std::vector<std::string> added;
  for (const std::string& table : *listed) {
    lost.erase(table);
    named_.erase(table);
    if (shards_.contains(table)) continue;
    Ledger* const ledger = shared_rows_ ? &shared_rows_->ledger() : nullptr;
    shards_[table] = std::make_shared<Shard>(host_.name, table, events_, ledger);
    added.push_back(table);
  }
  std::vector<std::shared_ptr<Shard>> gone;
  for (const std::string& table : lost) {
    if (!shards_.at(table)->named) gone.push_back(shards_.extract(table).mapped());
  }
  // The list can be ahead of the feed. Once the lock is let go, OnTable() takes these as known.
  if (!doubt_ && !added.empty()) events_.OnLoss(ShardName(host_.name, added[0]) + " is new");
  if (doubts_ == doubts) doubt_.reset();
  lock.unlock();

  for (const auto& shard : gone) {
    host_.feed.Unfollow(*shard);
    LogInfo(Cat("guard ", options_.name, ": ", shard->name(), " is gone"));
  }
  if (!events_.trust->view()->generation) return {};
  for (const std::string& table : added)
    LogInfo(Cat("guard ", options_.name, " takes up ", ShardName(host_.name, table)));
  return {};
}

Status ShardGroup::FollowOne(Shard& shard) {
  const uint64_t gaps = shard.gaps();
  auto source = host_.feed.Follow(options_.ShardSpec(shard.table()), shard);
  if (!source.ok()) {
    if (!shard.state().followed) shard.SetProblem(source.error().message);
    return source.error();
  }
  if (const Status admitted = admit_(shard.table(), **source); !admitted.ok()) {
    shard.Refuse(admitted.error().message);
    host_.feed.Unfollow(shard);
    return admitted;
  }
  return shard.OnFollowed(std::move(*source), gaps);
}

bool ShardGroup::FollowsAll() {
  const uint64_t losses = events_.losses;
  if (followed_all_at_ == losses) return true;
  const auto [shards, doubt] = list();
  const auto followed = [](const auto& shard) { return shard->state().followed; };
  if (doubt || !std::ranges::all_of(shards, followed)) return false;
  followed_all_at_ = losses;
  return true;
}

Status ShardGroup::Follow(bool renew, const std::stop_token& stop) {
  const MutexLock lock(following_);
  if (!renew && FollowsAll()) return {};
  KS_TRY(Relist());

  std::multimap<int, std::shared_ptr<Shard>> by_failures;
  std::vector<TableSpec> unfollowed;
  for (const auto& shard : list().shards) {
    const Shard::State state = shard->state();
    if (!state.followed) {
      unfollowed.push_back(options_.ShardSpec(shard->table()));
      shard->followed_at = events_.clock.Now();
    }
    if (!state.followed || (renew && state.in_filter)) by_failures.emplace(shard->failures, shard);
  }
  if (unfollowed.size() > 1) host_.feed.Prepare(unfollowed);

  // If the server is down, each of them would take its time to fail.
  Status status;
  Duration wasted{0};
  for (const auto& [failures, shard] : by_failures) {
    if (stop.stop_requested()) return Error{"stopped"};
    const TimePoint start = events_.clock.Now();
    const Status followed = FollowOne(*shard);
    shard->failures = followed.ok() ? 0 : failures + 1;
    if (followed.ok()) continue;
    if (status.ok()) status = followed;
    wasted += events_.clock.Now() - start;
    if (wasted > 3s) break;
  }
  return status;
}

// A new table, or a shard that has not needed following for a while.
bool ShardGroup::HasNews(TimePoint now) const {
  const MutexLock lock(mutex_);
  if (named_.size() > named_at_failure_) return true;
  return !doubt_ && std::ranges::any_of(shards_, [now](const auto& entry) {
    return entry.second->followed_at.load() < now - 10s && !entry.second->state().followed;
  });
}

// Shards that have no part in the faults so far do not wait for the next repair.
NextRun ShardGroup::Run(const std::stop_token& stop) {
  const TimePoint start = events_.clock.Now();
  MutexLock lock(following_);
  if (FollowsAll()) return NextRun::Every(20ms);
  lock.unlock();
  if (repairs_.Allows(start) || HasNews(start)) {
    std::ignore = Follow(/*renew=*/false, stop);  // The builder tells of what fails.
    repairs_.OnRepair(start, events_.clock.Now());
  }
  return NextRun::Every(20ms);
}

void ShardGroup::Detach() {
  const MutexLock following(following_);
  MutexLock lock(mutex_);
  doubt_ = "the guard was removed or replaced";
  lock.unlock();
  ++events_.losses;
  ++events_.version;
  host_.feed.Unfollow(*this);
  for (const auto& shard : list().shards) host_.feed.Unfollow(*shard);
}

}  // namespace keysieve

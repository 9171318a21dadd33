#include "shard/shard_router.h"

#include <algorithm>
#include <set>

#include "shard/search.h"

namespace keysieve {

using namespace std::chrono_literals;

Flight* Outbox::Add(const Flight& flight, const Layout::Entry& entry, Flight::Waiter waiter) {
  Key key;
  if (!entry.source->codec().Parse(flight.key.spelling, key).ok()) return nullptr;
  auto read = flight.caches->StartUnlisted(key, entry.source, flight.priority, std::move(waiter));
  read->needs_table = flight.needs_table;
  Batch& batch =
      batches_.try_emplace(entry.source.get(), Batch{entry.group, entry.followed}).first->second;
  return batch.flights.emplace_back(std::move(read)).get();
}

Outbox::~Outbox() {
  for (auto& [source, batch] : batches_) {
    SharedRows* const shared = batch.followed ? batch.group->shared_rows() : nullptr;
    shared != nullptr ? shared->Read(std::move(batch.flights))
                      : batch.group->host().budget.Submit(std::move(batch.flights));
  }
}

ShardRouter::Made ShardRouter::NewGuard(const GuardOptions& options,
                                        std::span<const ShardHost> hosts, const Clock& clock,
                                        CacheMemory& memory, SharedCache* shared) {
  std::unique_ptr<ShardRouter> owned(new ShardRouter(options, hosts, clock, shared));
  ShardRouter& router = *owned;
  const GuardContext context{clock, router.shards_.fence(), hosts[0].budget, memory, shared};
  return {std::make_shared<Guard>(options, context, std::move(owned)), router};
}

void ShardRouter::Bind(Guard& guard) {
  guard_ = &guard;
  shards_.Bind(guard.trust());
}

void ShardRouter::Read(Flights flights) {
  if (flights[0]->priority == Priority::kSample) return Sample(flights);
  if (flights[0]->priority == Priority::kIfCheap) KeepCheap(flights);
  Outbox outbox;
  for (auto& flight : flights)
    std::make_shared<Search>(guard_->shared_from_this(), *this, std::move(flight))->Begin(outbox);
}

// Each key that is kept has a database to itself, or needs only shards that are read anyway.
void ShardRouter::KeepCheap(Flights& flights) {
  static const FlightResult kPutOff{Answer::Unavailable(Step::kShed, "it was put off")};
  const auto layout = shards_.layout();
  std::set<const Layout::Entry*> read;
  std::set<const ShardGroup*> busy;
  std::erase_if(flights, [&](const auto& flight) {
    const uint64_t digest = DigestOf(flight->key);
    std::vector<const Layout::Entry*> needed;
    for (const Layout::Entry& entry : layout->entries) {
      if (!read.contains(&entry) && (!entry.routed || entry.keys.MayHold(digest)))
        needed.push_back(&entry);
    }
    if (std::ranges::any_of(needed,
                            [&](const auto* entry) { return busy.contains(entry->group); })) {
      flight->caches->Complete(*flight, kPutOff);
      return true;
    }
    read.insert(needed.begin(), needed.end());
    for (const Layout::Entry* entry : needed) busy.insert(entry->group);
    return false;
  });
}

// Each call takes the next shard of each database.
void ShardRouter::Sample(const Flights& flights) {
  struct Sampled {
    std::atomic<size_t> unread{1};
    Mutex mutex;
    FlightResult best GUARDED_BY(mutex){Answer::Unavailable(Step::kShed, "no shard was read")};
  };
  const auto layout = shards_.layout();
  std::map<const ShardGroup*, std::vector<const Layout::Entry*>> by_group;
  MutexLock lock(mutex_);
  const size_t turn = audits_++;
  const Shard* const suspected = std::exchange(audit_next_, nullptr);
  lock.unlock();
  for (const Layout::Entry& entry : layout->entries) {
    if (entry.followed) by_group[entry.group].push_back(&entry);
  }
  std::vector<const Layout::Entry*> chosen;
  for (const auto& [group, entries] : by_group) {
    const auto found =
        std::ranges::find(entries, suspected, [](auto* each) { return each->shard.get(); });
    chosen.push_back(found == entries.end() ? entries[turn % entries.size()] : *found);
  }

  Outbox outbox;
  for (const auto& flight : flights) {
    const auto sampled = std::make_shared<Sampled>();
    const auto on_read = [flight, sampled](const FlightResult& result) {
      MutexLock taking(sampled->mutex);
      if (result.has_row() || (result.complete && !sampled->best.complete)) sampled->best = result;
      const FlightResult best = sampled->best;
      taking.unlock();
      if (--sampled->unread == 0) flight->caches->Complete(*flight, best);
    };
    for (const Layout::Entry* entry : chosen)
      sampled->unread += outbox.Add(*flight, *entry, on_read) == nullptr ? 0 : 1;
    on_read({});
  }
}

void ShardRouter::Evict(const Change& change) {
  for (const ShardGroup& group : shards_.groups()) {
    if (group.shared_rows() != nullptr) group.shared_rows()->ledger().OnChanges({&change, 1});
  }
  const auto layout = shards_.layout();
  for (const Layout::Entry& entry : layout->entries) {
    SharedRows* const shared = entry.group->shared_rows();
    if (shared == nullptr || !entry.source) continue;
    if (!entry.routed || entry.keys.MayHold(DigestOf(change.key)))
      shared->Evict(*entry.source, change);
  }
}

std::vector<BudgetedTable> ShardRouter::tables() {
  const auto layout = shards_.layout();
  std::vector<BudgetedTable> tables;
  if (layout->unwatched) return tables;
  tables.reserve(layout->entries.size());
  for (const Layout::Entry& entry : layout->entries)
    tables.push_back({entry.source, &entry.group->host().budget});
  return tables;
}

bool ShardRouter::Park(const std::shared_ptr<Search>& search) {
  constexpr size_t kMostParked = 16'384;
  const MutexLock lock(mutex_);
  if (!parks_ || parked_.size() == kMostParked) return false;
  parked_.push_back(search);
  return true;
}

void ShardRouter::ResumeParked() {
  MutexLock lock(mutex_);
  if (parked_.empty()) return;
  const bool all = !parks_ || !shards_.layout()->unwatched;
  const auto due = std::ranges::partition(
      parked_, [all](const auto& search) { return !all && search->may_wait(); });
  const std::vector resumed(due.begin(), due.end());
  parked_.erase(due.begin(), due.end());
  lock.unlock();
  Outbox outbox;
  for (const auto& search : resumed) search->Begin(outbox);
}

void ShardRouter::StopParking() {
  MutexLock lock(mutex_);
  parks_ = false;
  lock.unlock();
  ResumeParked();
}

// One such lookup can cost the databases as much as a thousand of the application's own.
bool ShardRouter::MayReadUnlikely(size_t shards) {
  constexpr size_t kMostQueued = 8192;
  const auto crowded = [](const ShardGroup& group) {
    return group.host().budget.queued() > kMostQueued;
  };
  if (shards > 1 && std::ranges::any_of(shards_.groups(), crowded)) return false;
  if (shards <= kMostUnlikelyShards) return true;
  const TimePoint now = shards_.events().clock.Now();
  const MutexLock lock(mutex_);
  if (now < next_long_search_) return false;
  next_long_search_ = now + 1s;
  return true;
}

void ShardRouter::AuditNext(const Layout::Entry& entry) {
  const MutexLock lock(mutex_);
  audit_next_ = entry.shard.get();
}

}  // namespace keysieve

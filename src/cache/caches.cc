#include "cache/caches.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "base/mutex.h"
#include "base/random.h"
#include "base/text.h"
#include "key/id_hash.h"

namespace keysieve {

// In place of a row's JSON, this and the reason why it cannot be served.
constexpr std::string_view kUnservable = "!";

// A flight may fill the caches only while it is listed here. That settles this race:
//   1. A flight reads the old row.
//   2. The row changes. Invalidate() unlists the flight, and then erases the entry.
//   3. Complete() holds the lock to fill. Before step 2 its entry is erased; after, it is refused.
struct Caches::FlightTable {
  // Returns whether it was listed.
  bool Unlist(const Flight& flight) REQUIRES(mutex) {
    const auto listed = by_id.find(flight.key.id);
    if (listed == by_id.end() || listed->second != &flight) return false;
    by_id.erase(listed);
    return true;
  }

  Mutex mutex;
  // Ids point into flights.
  boost::unordered_flat_map<std::string_view, Flight*, IdHash> by_id GUARDED_BY(mutex);
  // While Fill() reads: the ids that have changed since it began. Gone if they were too many.
  std::optional<std::set<std::string>> changed GUARDED_BY(mutex);
  std::vector<Key> changed_hot GUARDED_BY(mutex);
};

std::shared_ptr<Caches> Caches::Create(CacheMemory& memory, Duration ttl, Duration null_ttl,
                                       const Clock& clock) {
  std::shared_ptr<Caches> caches(new Caches(memory, ttl, null_ttl, clock));
  const MutexLock lock(memory.mutex);
  std::erase_if(memory.users, [](const auto& user) { return user.expired(); });
  memory.users.push_back(caches);
  return caches;
}

Caches::Caches(CacheMemory& memory, Duration ttl, Duration null_ttl, const Clock& clock)
    : memory_(memory),
      ttl_(ttl),
      null_ttl_(null_ttl),
      clock_(clock),
      flights_(std::make_unique<FlightTable>()) {}

Caches::~Caches() = default;

std::optional<Answer> Caches::Get(const Key& key, TimePoint now, bool with_nulls) const {
  if (auto row = memory_.rows.Get(row_space_, key.id, now)) {
    if (const std::string_view text = **row; text.starts_with(kUnservable)) {
      return Answer::Unavailable(Step::kCache, text.substr(kUnservable.size()));
    }
    return Answer{.outcome = Outcome::kFound, .step = Step::kCache, .text = std::move(*row)};
  }
  if (with_nulls && !key.overlong && HasNull(key.id, now)) {
    return Answer{.outcome = Outcome::kAbsent, .step = Step::kNullCache};
  }
  return std::nullopt;
}

Caches::Joined Caches::JoinOrStart(const Key& key, const std::shared_ptr<RowSource>& source,
                                   Priority priority, bool with_nulls, Flight::Waiter waiter) {
  const TimePoint now = clock_.Now();
  const MutexLock lock(flights_->mutex);
  const auto listed = key.overlong ? flights_->by_id.end() : flights_->by_id.find(key.id);
  if (listed != flights_->by_id.end()) {
    if (listed->second->row_space == row_space_ && listed->second->priority <= priority) {
      listed->second->waiters.push_back(std::move(waiter));
      return {};
    }
    flights_->by_id.erase(listed);
  }
  // A flight may have completed since the caller's own Get() missed.
  if (auto cached = Get(key, now, with_nulls)) return {.cached = std::move(cached)};
  auto flight = StartUnlisted(key, source, priority, std::move(waiter));
  if (!key.overlong) flights_->by_id.emplace(flight->key.id, flight.get());
  return {.started = std::move(flight)};
}

std::shared_ptr<Flight> Caches::StartUnlisted(const Key& key,
                                              const std::shared_ptr<RowSource>& source,
                                              Priority priority, Flight::Waiter waiter) {
  auto flight = std::make_shared<Flight>(Flight{.key = key,
                                                .source = source,
                                                .caches = shared_from_this(),
                                                .row_space = row_space_,
                                                .null_space = null_space_,
                                                .started = clock_.Now(),
                                                .priority = priority,
                                                .alone = !key.exact || key.overlong});
  flight->waiters.push_back(std::move(waiter));
  return flight;
}

bool Caches::Abandon(Flight& flight) {
  if (!flight.starter_gave_up || !*flight.starter_gave_up) return false;
  const MutexLock lock(flights_->mutex);
  if (flight.waiters.size() > 1) return false;
  flights_->Unlist(flight);
  return true;
}

void Caches::Complete(Flight& flight, const FlightResult& result) {
  std::vector<Flight::Waiter> waiters;
  bool cached_row = false;
  {
    const MutexLock lock(flights_->mutex);
    waiters.swap(flight.waiters);
    if (flights_->Unlist(flight)) {
      const bool exists = result.has_row();
      const Duration ttl = exists ? ttl_ : null_ttl_;
      if (result.complete && result.cacheable && ttl > Duration::zero()) {
        const std::string reason = result.unservable ? Cat(kUnservable, *result.answer.text) : "";
        (exists ? memory_.rows : memory_.nulls)
            .Put(exists ? flight.row_space : flight.null_space, flight.key.id,
                 result.unservable ? reason : *result.answer.text,
                 Expiry(std::min(ttl, result.lifetime)));
        cached_row = exists && !result.unservable;
      }
    }
  }
  if (cached_row && flight.share) flight.share(result);
  for (const Flight::Waiter& waiter : waiters) waiter(result);
}

// The race is that of a flight, with `changed` in place of the list.
Result<ReadResult> Caches::Fill(const std::function<Result<ReadResult>()>& read) {
  MutexLock lock(flights_->mutex);
  flights_->changed.emplace();
  const SieveCache::Space space = row_space_;
  lock.unlock();
  Result<ReadResult> result = read();
  if (result.ok()) {
    const std::set<std::string_view> unsettled(result->unsettled.begin(), result->unsettled.end());
    for (const StoredRow& row : result->rows) {
      if (!row.json.ok() || unsettled.contains(row.key.id)) continue;
      lock.lock();
      if (flights_->changed && !flights_->changed->contains(row.key.id)) {
        memory_.rows.Put(space, row.key.id, *row.json, Expiry(ttl_));
      }
      lock.unlock();
    }
  }
  lock.lock();
  flights_->changed.reset();
  return result;
}

SieveCache::Census Caches::SweepRows() {
  const SieveCache::Space newest = SieveCache::NewSpace();
  std::set<SieveCache::Space> spaces;
  MutexLock lock(memory_.mutex);
  for (const auto& user : memory_.users) {
    if (const auto caches = user.lock()) spaces.insert(caches->row_space_);
  }
  lock.unlock();
  const auto in_use = [&](auto space) { return space > newest || spaces.contains(space); };
  return memory_.rows.Sweep(row_space_, in_use, clock_.Now());
}

std::vector<Key> Caches::TakeChangedHotKeys() {
  keeps_hot_keys_ = true;
  const MutexLock lock(flights_->mutex);
  return std::exchange(flights_->changed_hot, {});
}

// Up to a tenth early, so that entries filled together do not expire together.
TimePoint Caches::Expiry(Duration ttl) const {
  if (!watched_) ttl = std::min<Duration>(ttl, std::chrono::seconds(1));
  return clock_.Now() + ttl - std::chrono::duration_cast<Duration>(ttl * (RandomFraction() / 10));
}

void Caches::Invalidate(std::span<const Change> changes) {
  constexpr size_t kMostChanged = 16'384;
  constexpr size_t kMostHot = 512;
  MutexLock lock(flights_->mutex);
  auto& changed = flights_->changed;
  if (changed && changed->size() + changes.size() > kMostChanged) changed.reset();
  for (const Change& change : changes) {
    flights_->by_id.erase(change.key.id);
    if (changed) changed->insert(change.key.id);
  }
  lock.unlock();
  for (const Change& change : changes) {
    const bool hot = memory_.rows.Erase(row_space_, change.key.id);
    if (hot && keeps_hot_keys_ && change.kind != Change::Kind::kDelete) {
      lock.lock();
      if (flights_->changed_hot.size() < kMostHot) flights_->changed_hot.push_back(change.key);
      lock.unlock();
    }
    if (change.kind != Change::Kind::kInsert) continue;
    if (change.key.exact) {
      memory_.nulls.Erase(null_space_, change.key.id);
    } else {
      DropNulls();  // It may equal any of them.
    }
  }
}

void Caches::DropRows() { row_space_ = SieveCache::NewSpace(); }

void Caches::DropNulls() { null_space_ = SieveCache::NewSpace(); }

void Caches::DropAll() {
  DropNulls();
  DropRows();
}

}  // namespace keysieve

#include "cache/caches.h"

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/mutex.h"
#include "base/random.h"
#include "key/id_hash.h"

namespace keysieve {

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
};

Caches::Caches(CacheMemory& memory, Duration ttl, Duration null_ttl, const Clock& clock)
    : memory_(memory),
      ttl_(ttl),
      null_ttl_(null_ttl),
      clock_(clock),
      flights_(std::make_unique<FlightTable>()) {}

Caches::~Caches() = default;

std::optional<Answer> Caches::Get(const Key& key, TimePoint now, bool with_nulls) const {
  if (auto row = memory_.rows.Get(row_space_, key.id, now)) {
    return Answer{.outcome = Outcome::kFound, .step = Step::kCache, .text = std::move(*row)};
  }
  if (with_nulls && memory_.nulls.Get(null_space_, key.id, now)) {
    return Answer{.outcome = Outcome::kAbsent, .step = Step::kNullCache};
  }
  return std::nullopt;
}

Caches::Joined Caches::JoinOrStart(const Key& key, const std::shared_ptr<RowSource>& source,
                                   bool with_nulls, Flight::Waiter waiter) {
  const TimePoint now = clock_.Now();
  const MutexLock lock(flights_->mutex);
  if (const auto listed = flights_->by_id.find(key.id); listed != flights_->by_id.end()) {
    if (listed->second->row_space == row_space_) {
      listed->second->waiters.push_back(std::move(waiter));
      return {};
    }
    flights_->by_id.erase(listed);
  }
  // A flight may have completed since the caller's own Get() missed.
  if (auto cached = Get(key, now, with_nulls)) return {.cached = std::move(cached)};
  auto flight = std::make_shared<Flight>(Flight{.key = key,
                                                .source = source,
                                                .caches = shared_from_this(),
                                                .row_space = row_space_,
                                                .null_space = null_space_,
                                                .started = now,
                                                .alone = !key.exact});
  flight->waiters.push_back(std::move(waiter));
  if (!key.overlong) flights_->by_id.emplace(flight->key.id, flight.get());
  return {.started = std::move(flight)};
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
      const bool found = result.answer.outcome == Outcome::kFound;
      const Duration ttl = found ? ttl_ : null_ttl_;
      if (result.cacheable && ttl > Duration::zero()) {
        (found ? memory_.rows : memory_.nulls)
            .Put(found ? flight.row_space : flight.null_space, flight.key.id, result.answer.text,
                 Expiry(std::min(ttl, result.lifetime)));
        cached_row = found;
      }
    }
  }
  if (cached_row && flight.share) flight.share(result);
  for (const Flight::Waiter& waiter : waiters) waiter(result);
}

// Up to a tenth early, so that entries filled together do not expire together.
TimePoint Caches::Expiry(Duration ttl) const {
  return clock_.Now() + ttl - std::chrono::duration_cast<Duration>(ttl * (RandomFraction() / 10));
}

void Caches::Invalidate(std::span<const Change> changes) {
  {
    const MutexLock lock(flights_->mutex);
    for (const Change& change : changes) flights_->by_id.erase(change.key.id);
  }
  for (const Change& change : changes) {
    memory_.rows.Erase(row_space_, change.key.id);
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

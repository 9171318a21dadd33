#include "guard/caches.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>

#include "base/random.h"
#include "key/id_hash.h"

namespace keysieve {

// A flight may fill the caches only while it is listed here. A fill holds the lock, and an
// invalidation unlists the flight before it erases the entry. So a fill that read the old value
// either comes first and is erased, or comes later and is refused.
struct Caches::FlightTable {
  std::mutex mutex;
  boost::unordered_flat_map<std::string_view, Flight*, IdHash> by_id;  // Ids point into flights.
};

Caches::Caches(CacheMemory& memory, const GuardOptions& options, const Clock& clock)
    : memory_(memory),
      ttl_(options.ttl),
      null_ttl_(options.null_ttl),
      clock_(clock),
      flights_(std::make_unique<FlightTable>()) {}

Caches::~Caches() = default;

std::optional<Answer> Caches::Probe(const Key& key, TimePoint now, bool with_nulls) const {
  if (auto row = memory_.rows.Get(row_space_, key.id, now)) {
    return Answer{.outcome = Outcome::kFound, .step = Step::kCache, .text = std::move(*row)};
  }
  if (with_nulls && memory_.nulls.Get(null_space_, key.id, now)) {
    return Answer{.outcome = Outcome::kAbsent, .step = Step::kNullCache};
  }
  return std::nullopt;
}

Caches::Joined Caches::JoinOrStart(const Key& key, const std::shared_ptr<Source>& source,
                                   bool with_nulls, Flight::Waiter waiter) {
  const TimePoint now = clock_.Now();
  const std::lock_guard lock(flights_->mutex);
  if (const auto listed = flights_->by_id.find(key.id); listed != flights_->by_id.end()) {
    if (listed->second->row_space == row_space_) {
      listed->second->waiters.push_back(std::move(waiter));
      return {};
    }
    flights_->by_id.erase(listed);
  }
  // A flight may have landed since the caller's own probe missed.
  if (auto cached = Probe(key, now, with_nulls)) return {.cached = std::move(cached)};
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

void Caches::Complete(Flight& flight, const FlightResult& landing) {
  std::vector<Flight::Waiter> waiters;
  bool cached_row = false;
  {
    const std::lock_guard lock(flights_->mutex);
    waiters.swap(flight.waiters);
    const auto listed = flights_->by_id.find(flight.key.id);
    if (listed != flights_->by_id.end() && listed->second == &flight) {
      flights_->by_id.erase(listed);
      const bool found = landing.answer.outcome == Outcome::kFound;
      const Duration ttl = found ? ttl_ : null_ttl_;
      if (landing.cacheable && ttl > Duration::zero()) {
        (found ? memory_.rows : memory_.nulls)
            .Put(found ? flight.row_space : flight.null_space, flight.key.id, landing.answer.text,
                 Expiry(std::min(ttl, landing.lifetime)));
        cached_row = found;
      }
    }
  }
  if (cached_row && flight.share) flight.share(landing);
  for (const Flight::Waiter& waiter : waiters) waiter(landing);
}

// Up to a tenth early, so that entries filled together do not expire together.
TimePoint Caches::Expiry(Duration ttl) const {
  return clock_.Now() + ttl - std::chrono::duration_cast<Duration>(ttl * (RandomFraction() / 10));
}

void Caches::Invalidate(std::span<const Change> changes) {
  {
    const std::lock_guard lock(flights_->mutex);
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

#include "guard/budget.h"

#include <algorithm>

#include "cache/caches.h"

namespace keysieve {
namespace {

void Shed(const Flights& flights) {
  static const FlightResult kShed{
      Answer::Unavailable(Step::kShed,
                          "the database's read budget is used up (database.max_reads_per_second, "
                          "database.connections)")};
  for (const auto& flight : flights) flight->caches->Complete(*flight, kShed);
}

}  // namespace

Budget::Budget(const BudgetOptions& options, const Clock& clock)
    : options_(options),
      clock_(clock),
      burst_(std::max(1.0, options.reads_per_second / 50)),
      tokens_(burst_),
      refilled_at_(clock.Now()) {}

void Budget::Submit(Flights flights) {
  Flights shed;
  {
    const MutexLock lock(mutex_);
    crowded_ |= reading_ > 0 || !regular_.empty() || !suspects_.empty();
    for (auto& flight : flights) {
      (flight->suspect ? suspects_ : regular_).push_back(std::move(flight));
      if (regular_.size() + suspects_.size() <= options_.max_queued) continue;
      Queue& victims = suspects_.empty() ? regular_ : suspects_;
      shed.push_back(std::move(victims.back()));
      victims.pop_back();
    }
    if (!pacing_) changed_.notify_one();
  }
  Shed(shed);
}

Flights Budget::TryTake() {
  Flights expired;
  MutexLock lock(mutex_);
  Flights batch = Next(expired);
  lock.unlock();
  Shed(expired);
  return batch;
}

Flights Budget::Take(const std::stop_token& stop) {
  const auto token_time = std::chrono::duration<double>(1 / options_.reads_per_second);
  const auto pause =
      std::clamp<Duration>(std::chrono::duration_cast<Duration>(token_time),
                           std::chrono::microseconds(50), std::chrono::milliseconds(10));
  while (!stop.stop_requested()) {
    Flights batch = TryTake();
    MutexLock lock(mutex_);
    if (!batch.empty()) {
      if (HasWork()) changed_.notify_one();
      return batch;
    }
    if (HasWork()) {
      const Duration gathering = Gathering(clock_.Now());
      const bool came_meanwhile = tokens_ >= 1 && !regular_.empty() && gathering == Duration();
      if (came_meanwhile) continue;
      pacing_ = true;
      changed_.wait_for(lock, stop, gathering > Duration() ? gathering : pause,
                        [] { return false; });
      pacing_ = false;
    } else {
      changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return HasWork(); });
    }
  }
  return {};
}

void Budget::Release(int statements) {
  const MutexLock lock(mutex_);
  --reading_;
  if (statements <= 1) return;
  tokens_ -= statements - 1;
  statements_.Add(statements - 1);
}

size_t Budget::queued() const {
  const MutexLock lock(mutex_);
  return regular_.size() + suspects_.size();
}

Flights Budget::Next(Flights& expired) {
  const TimePoint now = clock_.Now();
  tokens_ = std::min(burst_, tokens_ + Seconds(now - refilled_at_) * options_.reads_per_second);
  refilled_at_ = now;
  for (Queue* queue : {&regular_, &suspects_}) {
    while (!queue->empty() && now - queue->front()->started > options_.max_wait) {
      expired.push_back(std::move(queue->front()));
      queue->pop_front();
    }
  }
  if (tokens_ < 1 || reading_ >= options_.connections || Gathering(now) > Duration()) return {};
  // Suspects leave half of the tokens and connections for real keys that come later.
  const bool spare = tokens_ >= burst_ / 2 && reading_ < (options_.connections + 1) / 2;
  if (regular_.empty() && (suspects_.empty() || !spare)) return {};
  tokens_ -= 1;
  ++reading_;
  statements_.Add();
  Flights batch = BatchFrom(regular_.empty() ? suspects_ : regular_);
  keys_.Add(batch.size());
  // Flights that this statement could not take have done their waiting.
  const bool gathers = std::exchange(crowded_, false) && regular_.empty() && !batch[0]->alone;
  gather_until_ = gathers ? now + options_.gathering : now;
  return batch;
}

// How much longer the next statement waits for keys.
Duration Budget::Gathering(TimePoint now) const {
  const bool full = regular_.size() + suspects_.size() >= options_.max_batch;
  return full || now >= gather_until_ ? Duration() : gather_until_ - now;
}

// The oldest flight, and those soon after it that can share its statement.
Flights Budget::BatchFrom(Queue& queue) const {
  Flights batch = {std::move(queue.front())};
  queue.pop_front();
  if (batch[0]->alone) return batch;
  const auto window = queue.begin() + std::min(queue.size(), 8 * options_.max_batch);
  const auto kept = std::remove_if(queue.begin(), window, [&](const auto& flight) {
    const bool joins =
        batch.size() < options_.max_batch && !flight->alone && flight->source == batch[0]->source;
    if (joins) batch.push_back(flight);
    return joins;
  });
  queue.erase(kept, window);
  return batch;
}

}  // namespace keysieve

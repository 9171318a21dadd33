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

void Budget::SetUsers(size_t guards, bool has_shards) {
  const MutexLock lock(mutex_);
  guards_ = guards;
  has_shards_ = has_shards;
}

Budget::Line& Budget::LineOf(const std::shared_ptr<RowSource>& source, const Caches& caches) {
  const auto found = lines_.find(source.get());
  if (found != lines_.end() && !found->second.source.expired()) return found->second;
  std::erase_if(lines_, [](const auto& entry) { return entry.second.source.expired(); });
  std::erase_if(shares_, [](const auto& entry) { return entry.second.expired(); });
  auto share = shares_[&caches].lock();
  if (!share) shares_[&caches] = share = std::make_shared<Share>();
  return lines_[source.get()] = {.source = source, .share = std::move(share)};
}

void Budget::Submit(Flights flights) {
  std::erase_if(flights, [this](const std::shared_ptr<Flight>& flight) {
    const Error* why = flight->source->unreadable();
    if (why != nullptr)
      flight->caches->Complete(*flight,
                               {Answer::Unavailable(Step::kDatabase, why->message), clock_.Now()});
    return why != nullptr;
  });
  Flights shed;
  MutexLock lock(mutex_);
  crowded_ |= reading_ > 0 || queued_ > 0;
  for (auto& flight : flights) {
    Line& line = LineOf(flight->source, *flight->caches);
    if (line.size() == 0) waiting_.push_back(&line);
    (flight->priority == Priority::kNormal ? line.normal : line.low).push_back(std::move(flight));
    ++line.share->queued;
    if (++queued_ <= options_.max_queued) continue;
    Line& longest = **std::ranges::max_element(waiting_, {}, [](const Line* each) {
      return std::pair(each->share->queued, each->size());
    });
    Queue& victims = longest.low.empty() ? longest.normal : longest.low;
    shed.push_back(std::move(victims.back()));
    victims.pop_back();
    --queued_;
    --longest.share->queued;
    if (longest.size() == 0) waiting_.remove(&longest);
  }
  if (!pacing_) changed_.notify_one();
  lock.unlock();
  Shed(shed);
}

void Budget::Expire() {
  Flights shed;
  MutexLock lock(mutex_);
  const TimePoint started_by = clock_.Now() - options_.max_wait;
  for (Line* line : waiting_) {
    for (Queue* queue : {&line->normal, &line->low}) {
      for (; !queue->empty(); queue->pop_front()) {
        Flight& flight = *queue->front();
        if (flight.started >= started_by && !flight.caches->Abandon(flight)) break;
        shed.push_back(std::move(queue->front()));
        --line->share->queued;
      }
    }
  }
  queued_ -= shed.size();
  waiting_.remove_if([](const Line* line) { return line->size() == 0; });
  lock.unlock();
  Shed(shed);
}

TimePoint Budget::Reserve(Upkeep upkeep) {
  constexpr std::array kRoundsASecond = {4, 3, 3};
  constexpr Duration kSecond = std::chrono::seconds(1);
  const auto kind = static_cast<size_t>(upkeep);
  const MutexLock lock(mutex_);
  TimePoint& last = last_reserved_[kind];
  return last = std::max(last, clock_.Now() - kSecond) + kSecond / kRoundsASecond[kind];
}

Flights Budget::TryTake() {
  Expire();
  const MutexLock lock(mutex_);
  const TimePoint now = clock_.Now();
  Refill(now);
  Line* line = NextLine(now);
  return line == nullptr ? Flights() : TakeBatch(*line, now);
}

bool Budget::TryTakeSpare(const std::shared_ptr<RowSource>& source, const Caches& to_fill) {
  const MutexLock lock(mutex_);
  Refill(clock_.Now());
  Line& line = LineOf(source, to_fill);
  if (tokens_ < 1 || !HasConnectionFor(line) || !HasSpare(line)) return false;
  CountRead(line);
  return true;
}

void Budget::Refill(TimePoint now) {
  tokens_ = std::min(burst_, tokens_ + Seconds(now - refilled_at_) * options_.reads_per_second);
  refilled_at_ = now;
}

void Budget::CountRead(Line& line) {
  tokens_ -= 1;
  ++reading_;
  ++line.reading;
  ++line.share->reading;
  reading_for_failing_ += line.failing ? 1 : 0;
  statements_.Add();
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
    if (!HasWork()) {
      changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return HasWork(); });
    } else if (const TimePoint now = clock_.Now(); NextLine(now) == nullptr) {
      pacing_ = true;
      // Nothing ends this wait, so it is short: a flight that is not patient may come.
      const auto gathering = LeastGathering(now);
      changed_.wait_for(
          lock, stop,
          gathering ? std::min<Duration>(*gathering, std::chrono::milliseconds(1)) : pause,
          [] { return false; });
      pacing_ = false;
    }
  }
  return {};
}

void Budget::Release(const RowSource& source, const Result<ReadResult>& read, size_t keys) {
  const MutexLock lock(mutex_);
  Line& line = lines_.at(&source);
  if (line.failing) reading_for_failing_ -= line.reading;
  --reading_;
  --line.reading;
  --line.share->reading;
  line.failing = !read.ok();
  if (line.failing) reading_for_failing_ += line.reading;
  if (HasWork()) changed_.notify_one();
  if (!read.ok() && read.error().kind == Error::Kind::kNoConnection) return;
  ended_.failures += read.ok() ? 0 : 1;
  if (!read.ok()) return;
  ended_.statements += read->statements;
  ended_.keys += keys > 0 ? keys : read->rows.size();

  size_t bytes = 0;
  for (const StoredRow& row : read->rows) bytes += row.json.ok() ? row.json->size() : 0;
  if (read->cut_short) {
    line.max_batch = std::max<size_t>(1, read->rows.size());
  } else if (bytes < kMaxReadBytes / 2 && keys >= line.max_batch) {
    line.max_batch *= 2;
  }
  if (read->statements <= 1) return;
  tokens_ -= read->statements - 1;
  statements_.Add(read->statements - 1);
}

Budget::Ended Budget::ended() const {
  const MutexLock lock(mutex_);
  return ended_;
}

size_t Budget::queued() const {
  const MutexLock lock(mutex_);
  return queued_;
}

// The line whose statement may go now, or null.
Budget::Line* Budget::NextLine(TimePoint now) const {
  if (tokens_ < 1) return nullptr;
  const auto place = [](const Line& line) {
    return std::pair(line.normal.empty(), line.share->last_turn);
  };
  Line* next = nullptr;
  for (Line* line : waiting_) {
    if (next != nullptr && place(*line) >= place(*next)) continue;
    if (!HasConnectionFor(*line) || Gathering(*line, now) > Duration()) continue;
    if (!line->normal.empty() || HasSpare(*line)) next = line;
  }
  return next;
}

// Flights of low priority and ranges leave half of the tokens and connections for real keys that
// come later.
bool Budget::HasSpare(const Line& line) const {
  return tokens_ >= burst_ / 2 && line.share->reading < (options_.connections + 1) / 2;
}

// A read of a locked table keeps its connection until it times out. So a guard or a shard leaves
// more connections free than it holds, and tables whose reads fail get one each and half of all.
bool Budget::HasConnectionFor(const Line& line) const {
  const int free = options_.connections - reading_;
  if (guards_ == 1 && !has_shards_) return free > 0;
  if (!line.failing) return free > (guards_ == 1 ? line.reading : line.share->reading);
  return free > 0 && line.reading == 0 && reading_for_failing_ < (options_.connections + 1) / 2;
}

// How much longer the line's next statement waits for keys.
Duration Budget::Gathering(const Line& line, TimePoint now) const {
  TimePoint until = line.gather_until;
  if (line.normal.empty() && line.low.front()->patient)
    until = std::max(until, line.last_taken + options_.patient_gathering);
  return line.size() < options_.max_batch && now < until ? until - now : Duration();
}

std::optional<Duration> Budget::LeastGathering(TimePoint now) const {
  std::optional<Duration> least;
  for (const Line* line : waiting_) {
    const Duration left = Gathering(*line, now);
    if (left > Duration()) least = std::min(left, least.value_or(left));
  }
  return least;
}

// Whether a taker has something to do. Flights that wait only for a connection are not that:
// Release() sees to them.
bool Budget::HasWork() const {
  if (pacing_ || queued_ == 0) return false;
  const TimePoint now = clock_.Now();
  return tokens_ < std::max(1.0, burst_ / 2) || LeastGathering(now) || NextLine(now) != nullptr;
}

// The oldest flight, and those after it that can share its statement.
Flights Budget::TakeBatch(Line& line, TimePoint now) {
  Queue& queue = line.normal.empty() ? line.low : line.normal;
  const size_t most = queue.front()->alone ? 1 : std::min(options_.max_batch, line.max_batch);
  const auto window = queue.begin() + std::min(queue.size(), 8 * most);
  Flights batch;
  const auto kept = std::remove_if(queue.begin(), window, [&](const auto& flight) {
    const bool joins = batch.empty() || (batch.size() < most && !flight->alone);
    if (joins) batch.push_back(flight);
    return joins;
  });
  queue.erase(kept, window);
  queued_ -= batch.size();
  line.share->queued -= batch.size();
  line.share->last_turn = ++turns_;
  waiting_.remove(&line);
  if (line.size() > 0) waiting_.push_back(&line);

  CountRead(line);
  keys_.Add(batch.size());
  // Flights that this statement could not take have done their waiting.
  const bool gathers = std::exchange(crowded_, false) && line.normal.empty() && !batch[0]->alone;
  line.last_taken = now;
  line.gather_until = gathers ? now + options_.gathering : now;
  return batch;
}

}  // namespace keysieve

#include "sync/learner.h"

#include <algorithm>

#include "sync/background_read.h"

namespace keysieve {

using namespace std::chrono_literals;

void Learner::Step() {
  const TimePoint now = guard_->context().clock.Now();
  if (guard_->repeats() == nullptr || now < next_round_) return;
  if (keys_.empty()) Choose(now);
  if (keys_.empty() || now < next_round_) return;
  next_round_ = now + 350ms;
  Read(std::exchange(keys_, {}));
}

// Keys that exist are a cost with no gain. So a round is one statement, unless the last one paid.
// And it waits for its turn at the database, unless the last one learned much.
void Learner::Choose(TimePoint now) {
  constexpr size_t kMostKeys = 1024;
  constexpr uint64_t kMuch = 16;
  Budget& budget = guard_->context().budget;
  const uint64_t learned = guard_->tally().learned.Sum() - learned_before_;
  paid_ = 4 * learned > asked_;
  const bool busy = budget.queued() > kMostKeys;
  keys_ = guard_->repeats()->Take(paid_ && !busy ? kMostKeys : budget.options().max_batch);
  if (!keys_.empty()) {
    learned_before_ += learned;
    asked_ = keys_.size();
    if (probing_) next_probe_ = now + 2s;
    if (learned < kMuch)
      next_round_ = budget.Reserve(probing_ ? Budget::Upkeep::kProbe : Budget::Upkeep::kLearning);
  }

  // A replay of many deleted ids may never repeat one.
  const auto generation = guard_->trust().view()->generation;
  probing_ = generation && generation->may_have_many_dead_keys() &&
             (learned >= kMuch || now >= next_probe_);
  guard_->repeats()->OfferAtFirstSight(probing_);
}

void Learner::Read(std::vector<Key> keys) {
  std::ranges::sort(keys, {}, &Key::id);  // A delete lets a key be offered again.
  keys.erase(std::ranges::unique(keys, {}, &Key::id).begin(), keys.end());
  const auto settle = [guard = guard_](const std::string& id, const FlightResult& read) {
    guard->repeats()->Settle(id, read.unservable || (read.cacheable && read.has_row()));
    const bool left_null = read.complete && read.cacheable && !read.has_row();
    if (left_null && read.answer.step != Step::kNullCache) guard->tally().learned.Add();
  };
  ReadInBackground(*guard_, *guard_->trust().view(), keys,
                   paid_ ? Priority::kLow : Priority::kIfCheap, settle);
}

}  // namespace keysieve

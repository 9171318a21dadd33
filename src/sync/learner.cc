#include "sync/learner.h"

#include <algorithm>

#include "sync/background_read.h"

namespace keysieve {

using namespace std::chrono_literals;

void Learner::Step() {
  constexpr size_t kMostKeys = 1024;
  Repeats* const repeats = guard_->repeats();
  const TimePoint now = guard_->context().clock.Now();
  if (repeats == nullptr || now < next_round_) return;

  // Keys that exist are a cost with no gain. So a round is one statement, unless the last one paid.
  const Budget& budget = guard_->context().budget;
  const uint64_t learned = guard_->tally().learned.Sum();
  const bool paid = 4 * (learned - std::exchange(learned_before_, learned)) > asked_;
  const bool busy = budget.queued() > kMostKeys;
  std::vector<Key> keys = repeats->Take(paid && !busy ? kMostKeys : budget.options().max_batch);
  asked_ = keys.size();
  if (keys.empty()) return;
  next_round_ = now + 350ms;

  std::ranges::sort(keys, {}, &Key::id);  // A delete lets a key be offered again.
  keys.erase(std::ranges::unique(keys, {}, &Key::id).begin(), keys.end());
  const auto settle = [guard = guard_](const std::string& id, const FlightResult& read) {
    guard->repeats()->Settle(id, read.unservable || (read.cacheable && read.has_row()));
    const bool left_null = read.complete && read.cacheable && !read.has_row();
    if (left_null && read.answer.step != Step::kNullCache) guard->tally().learned.Add();
  };
  ReadInBackground(*guard_, *guard_->trust().view(), keys,
                   paid ? Priority::kLow : Priority::kIfCheap, settle);
}

}  // namespace keysieve

#include "sync/dead_keys.h"

#include <algorithm>

namespace keysieve {

using namespace std::chrono_literals;

DeadKeys::Counts DeadKeys::Count() const {
  Tally& tally = guard_.tally();
  return {tally.learned.Sum(), tally.answers(Step::kDatabase, Outcome::kAbsent).Sum(),
          tally.false_positives.Sum(), tally.answers(Step::kFilter, Outcome::kAbsent).Sum()};
}

// Keys that passed the filter and were read in vain, less those that would pass a new one too.
double DeadKeys::Misses(const Generation& generation) const {
  const Counts now = Count();
  // The first has the reads of shadow mode too, and the second the nulls that were cached.
  const uint64_t of_lookups = std::min(now.read_absent - before_.read_absent,
                                       now.false_positives - before_.false_positives);
  const double by_chance = generation.keys()->PredictedRate(generation.load()) *
                           static_cast<double>(now.denied - before_.denied);
  return static_cast<double>(now.learned - before_.learned + of_lookups) - 2 * by_chance;
}

// A scan in the midst of a mass delete would soon be followed by another.
bool DeadKeys::DeletesGoOn(uint64_t deletes) {
  const TimePoint now = guard_.context().clock.Now();
  if (deletes > deletes_ + deletes_ / 50) {
    deletes_ = deletes;
    deletes_grew_at_ = now;
  }
  return now < deletes_grew_at_ + 1s;
}

bool DeadKeys::HaveCostAScan() {
  constexpr uint64_t kLeastMisses = 500;
  const auto view = guard_.trust().view();
  if (!view->generation || !view->generation->may_have_many_dead_keys()) return false;
  const Generation& generation = *view->generation;
  if (std::exchange(generation_, view->generations) != view->generations) {
    before_ = Count();
    deletes_ = 0;
  }
  const uint64_t cost = std::max(kLeastMisses, generation.rows() / kScannedRowsPerRead);
  return !DeletesGoOn(generation.possible_deletes()) &&
         Misses(generation) >= static_cast<double>(cost);
}

}  // namespace keysieve

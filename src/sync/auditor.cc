#include "sync/auditor.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "sync/background_read.h"

namespace keysieve {

using namespace std::chrono_literals;

// The keys that are read together.
struct Auditor::Round : std::enable_shared_from_this<Round> {
  struct Sampled {
    Key key;
    std::atomic<bool> cleared{false};  // The feed has named it.
    std::atomic<bool> found{false};
  };
  enum class Fenced { kNotAsked, kWaiting, kPassed, kFailed };

  std::shared_ptr<const View> view;
  std::map<std::string, Sampled> keys;  // By id. The set does not change.
  std::atomic<size_t> unread{0};
  std::atomic<size_t> answered{0};
  std::atomic<Fenced> fenced{Fenced::kNotAsked};
};

Auditor::Auditor(Guard& guard, Rebuilder& rebuilder)
    : guard_(guard),
      rebuilder_(rebuilder),
      clock_(guard.context().clock),
      age_at_(clock_.Now() + 10min) {
  guard_.trust().Listen(*this);
}

Auditor::~Auditor() { guard_.trust().Unlisten(*this); }

void Auditor::OnChanges(std::span<const Change> changes) {
  const MutexLock lock(mutex_);
  if (!round_) return;
  for (const Change& change : changes) {
    const auto named = round_->keys.find(change.key.id);
    if (named != round_->keys.end()) named->second.cleared = true;
    if (change.key.exact) continue;
    for (auto& [id, sampled] : round_->keys) sampled.cleared = true;
  }
}

void Auditor::Begin(std::span<const Key> keys) {
  const auto round = std::make_shared<Round>();
  const Observation seen = guard_.Observe();
  if (!seen.evidence.trusted()) return;
  round->view = seen.view;
  for (const Key& key : keys) {
    if (key.exact && !key.overlong) round->keys[key.id].key = key;
  }
  MutexLock lock(mutex_);
  round_ = round;
  lock.unlock();

  // A change reaches the filter first, so one that passed us before this is in there.
  const auto generation = guard_.trust().view()->generation;
  std::vector<Key> rejected;
  for (const auto& [id, sampled] : round->keys) {
    uint8_t may_exist = 1;
    if (generation) generation->MayContain({&sampled.key, 1}, &may_exist);
    if (may_exist == 0) rejected.push_back(sampled.key);
  }
  round->unread = rejected.size();
  ReadInBackground(guard_, *seen.view, rejected, Priority::kSample,
                   [round](const std::string& id, const FlightResult& read) {
                     round->keys.at(id).found = read.has_row();
                     round->answered += read.complete ? 1 : 0;
                     --round->unread;
                   });
}

// Returns whether the round is over.
bool Auditor::Conclude(Round& round) {
  using Fenced = Round::Fenced;
  if (round.unread > 0 || round.fenced == Fenced::kWaiting) return false;
  std::vector<Change> missed;
  for (const auto& [id, sampled] : round.keys) {
    if (sampled.found && !sampled.cleared) missed.push_back({Change::Kind::kInsert, sampled.key});
  }
  if (!missed.empty() && round.fenced == Fenced::kNotAsked) {
    round.fenced = Fenced::kWaiting;
    guard_.context().fence.Await([kept = round.shared_from_this()](bool passed) {
      kept->fenced = passed ? Fenced::kPassed : Fenced::kFailed;
    });
    return false;
  }
  guard_.tally().audited.Add(round.answered);
  const auto view = guard_.trust().view();
  const bool watched = round.fenced == Fenced::kPassed && view->gaps == round.view->gaps &&
                       view->source == round.view->source;
  if (missed.empty() || !watched) return true;

  guard_.OnUnlogged(missed);
  rebuilder_.NoteHiddenRows();
  guard_.tally().audit_misses.Add(missed.size());
  if (std::exchange(owes_rebuild_, true)) return true;
  LogError(Cat("guard ", guard_.options().name, " had rejected the key ",
               Quote(missed[0].key.spelling.substr(0, 100), '"'),
               ", whose row exists: a write was hidden from the change log. It will rebuild"));
  return true;
}

void Auditor::Step() {
  const TimePoint now = clock_.Now();
  MutexLock lock(mutex_);
  auto round = round_;
  lock.unlock();
  if (round && Conclude(*round)) {
    lock.lock();
    round_ = round = nullptr;
    lock.unlock();
  }
  // Rebuilds come further apart while misses keep coming.
  if (owes_rebuild_ && now >= rebuild_after_) {
    if (now > rebuild_after_ + 1h) back_off_.Reset();
    rebuild_after_ = now + back_off_.Next();
    owes_rebuild_ = false;
    rebuilder_.Request();
  }
  if (now >= age_at_) {
    age_at_ = now + 10min;
    guard_.tally().absent_sample.Age();
  }
  Gather(now);
  if (!round && !sampled_.empty() && now >= turn_at_) Begin(std::exchange(sampled_, {}));
}

// While it waits for its turn, it takes up to a statement's worth of keys.
void Auditor::Gather(TimePoint now) {
  Budget& budget = guard_.context().budget;
  // Without a feed, a row that is not yet announced cannot be told from one that was missed.
  const bool takes = now >= next_sample_ && sampled_.size() < budget.options().max_batch &&
                     guard_.options().consistency != Consistency::kNoFeed;
  size_t most = takes ? guard_.options().audit_rate : 0;
  if (!sampled_.empty()) most = std::min(most, budget.options().max_batch - sampled_.size());
  std::vector<Key> keys = guard_.tally().absent_sample.Take(most);
  if (keys.empty()) return;
  next_sample_ = now + 950ms;  // The tenth step from here: a second's keys share a statement.
  if (sampled_.empty()) turn_at_ = budget.Reserve(Budget::Upkeep::kAudit);
  std::ranges::move(keys, std::back_inserter(sampled_));
}

}  // namespace keysieve

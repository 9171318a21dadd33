#include "guard/lookup.h"

#include <algorithm>

namespace keysieve {
namespace {

constexpr size_t kMaxRowBytesOfAClient = 64 << 20;
constexpr size_t kBytesOfAFlight = 512;

Answer Refusal(std::string_view reason, bool over_share) {
  return {.outcome = Outcome::kUnavailable,
          .step = Step::kShed,
          .over_share = over_share,
          .text = SharedText(reason)};
}

const Answer& NoRoom() {
  static const Answer kAnswer = Refusal(kOverMaxBuffered, false);
  return kAnswer;
}

const Answer& TooManyRows() {
  static const Answer kAnswer = Refusal(
      "the rows of this connection's unsent replies are over the limit of 64 MiB; ask for fewer",
      true);
  return kAnswer;
}

}  // namespace

//   filter ─ no ───────────────┐
//     │ maybe                  ├─ fence ─ start again ─ absent
//     ├─ null cache ─ hit ─────┘
//     ├─ row cache ─ hit ─ found
//     └─ flight ─ shared cache ─ budget ─ database ─ found, absent or unavailable
void Lookup::Advance() {
  auto [evidence, view] = Observe();
  const Verdict verdict = Decide(evidence, as_of_);
  const bool may_reject = verdict != Verdict::kPassOn;
  const Verdict on_rows = VerdictOnRows(evidence);
  const bool own_read = on_rows == Verdict::kPassOn || got_old_row_;
  view_.swap(view);
  if (view_->source != view->source) ParseAgain();

  if (!HoldKeys(keys_, kBytesOfAFlight)) answers_.assign(size(), NoRoom());

  in_filter_.assign(size(), 1);
  if (view_->generation) view_->generation->MayContain(keys_, in_filter_.data());

  const bool counts_nulls =
      !std::exchange(advanced_, true) && evidence.shadow && evidence.trusted();
  bool needs_fence = false;
  Flights started;
  for (size_t i = 0; i < size(); ++i) {
    if (answers_[i].outcome != Outcome::kPending) continue;
    std::optional<Answer> known;
    // The Tally counts those that the filter lacks.
    if (counts_nulls && in_filter_[i] != 0 && view_->caches->HasNull(keys_[i].id, arrival_))
      tally().would_reject.Add();
    if (may_reject && in_filter_[i] == 0) known = {Outcome::kAbsent, Step::kFilter};
    if (!known) known = view_->caches->Get(keys_[i], arrival_, /*with_nulls=*/may_reject);
    if (known && known->outcome != Outcome::kAbsent && on_rows == Verdict::kPassOn) known.reset();
    if (!known) known = JoinFlight(i, /*with_nulls=*/may_reject, own_read, started);
    if (!known) continue;  // OnRead() follows.
    if ((known->outcome == Outcome::kAbsent ? verdict : on_rows) == Verdict::kAwaitFence) {
      needs_fence = true;
      continue;
    }
    known->stale = known->step != Step::kFilter && !fresh_ &&
                   (view_->gap || guard_->context().fence.failing());
    Keep(answers_[i] = std::move(*known));
  }

  if (needs_fence) AwaitFence();
  if (!started.empty()) guard_->router().Read(std::move(started));
  if (waits_ > 0) return;
  const bool filtered = may_reject && view_->generation->keys() != nullptr;
  tally().SampleLookup(evidence, filtered, keys_, answers_, in_filter_);
  if (counts_) tally().CountLookup(answers_);
}

// A cached row is fresh when no change to it can be on its way, which is when a null would be. So
// kAbsent here means that it may be served. Without a feed, only the table can tell.
Verdict Lookup::VerdictOnRows(Evidence evidence) const {
  if (!fresh_) return Verdict::kAbsent;
  evidence.shadow = false;
  evidence.complete &= guard_->options().consistency != Consistency::kNoFeed;
  return Decide(evidence, as_of_);
}

// Returns an answer instead if one was cached at the last moment.
std::optional<Answer> Lookup::JoinFlight(size_t index, bool with_nulls, bool own_read,
                                         Flights& started) {
  const auto self = std::static_pointer_cast<Lookup>(shared_from_this());
  Flight::Waiter waiter = [self, index](const FlightResult& result) {
    self->executor_.Post([self, index, result] { self->OnRead(index, result); });
  };
  Caches& caches = *view_->caches;
  const Key& key = keys_[index];
  const Priority priority = in_filter_[index] == 0 ? Priority::kLow : Priority::kNormal;
  Caches::Joined joined;
  if (own_read) {
    joined.started = caches.StartUnlisted(key, view_->source, priority, std::move(waiter));
    joined.started->needs_table = true;
  } else {
    joined = caches.JoinOrStart(key, view_->source, priority, with_nulls, std::move(waiter));
  }
  if (!joined.cached) ++waits_;
  if (joined.started) {
    if (!gave_up_) gave_up_ = std::make_shared<std::atomic<bool>>(false);
    joined.started->starter_gave_up = gave_up_;
    joined.started->patient = patient_;
    started.push_back(std::move(joined.started));
  }
  return joined.cached;
}

// A read that finds nothing may be too old for a lookup that joined late:
//   1. The flight's read is sent, and finds nothing.
//   2. The row is committed.
//   3. This lookup arrives, and joins the flight.
// The key then stays pending and goes round again, to find the null and be fenced, or be read anew.
// So does a row that must be fresh.
void Lookup::OnRead(size_t index, const FlightResult& result) {
  const bool found = result.answer.outcome == Outcome::kFound;
  Answer& answer = answers_[index];
  const bool current = Decide(Evidence::OfRead(result), as_of_) == Verdict::kAbsent;
  if (current && !result.has_row()) {
    answer = {Outcome::kAbsent, result.answer.step};
  } else if (found ? current || !fresh_ : result.unservable || !result.complete) {
    answer = result.answer;
    answer.stale = answer.step == Step::kShared && guard_->context().fence.failing();
    Keep(answer);
  } else {
    got_old_row_ |= found;
  }
  Resume();
}

// Rows are let go of as they come, so that no request can make us hold all that it names.
void Lookup::Keep(Answer& answer) {
  if (refusal_ != nullptr && answer.step == Step::kShed) answer = *refusal_;
  if (answer.outcome != Outcome::kFound) return;
  if (kind_ == Kind::kExistence) answer.text = {};
  const std::string_view row = *answer.text;
  if (row.empty() || !buffer_share_ || buffer_share_->last_row == row.data()) return;
  const size_t read = answer.step == Step::kCache ? 0 : row.size();
  if (read > 0 && buffer_share_->read_bytes > kMaxRowBytesOfAClient)
    return Refuse(answer, TooManyRows());
  if (!Hold(row.size())) return Refuse(answer, NoRoom());
  buffer_share_->last_row.store(last_row_ = row.data(), std::memory_order_relaxed);
  if (read > 0) buffer_share_->read_bytes += read;
  read_bytes_ += read;
}

// The rows that it still waits for would be refused too, so they need not be read.
void Lookup::Refuse(Answer& answer, const Answer& refusal) {
  answer = refusal;
  refusal_ = &refusal;
  if (gave_up_) *gave_up_ = true;
}

// The key column changed its type or collation while the lookup waited.
void Lookup::ParseAgain() {
  for (size_t i = 0; i < size(); ++i) {
    const Status parsed = view_->source->codec().Parse(std::string(keys_[i].spelling), keys_[i]);
    if (parsed.ok() || answers_[i].outcome != Outcome::kPending) continue;
    answers_[i] = Answer::Unavailable(Step::kDatabase, parsed.error().message);
  }
}

void Lookup::Reserve(size_t keys) {
  keys_.reserve(keys);
  answers_.reserve(keys);
}

Status Lookup::AddKeys(std::span<const std::string_view> texts) {
  for (const std::string_view text : texts) {
    if (Status parsed = view_->source->codec().Parse(text, keys_.emplace_back()); !parsed.ok()) {
      keys_.pop_back();
      return parsed;
    }
    answers_.emplace_back();
  }
  return {};
}

Lookup::~Lookup() {
  if (last_row_ == nullptr) return;
  buffer_share_->last_row.compare_exchange_strong(last_row_, nullptr);
  if (read_bytes_ > 0) buffer_share_->read_bytes -= read_bytes_;
}

}  // namespace keysieve

// The lookup path:
//
//   filter ─ no ───────────────┐
//     │ maybe                  ├─ fence ─ start again ─ absent
//     ├─ null cache ─ hit ─────┘
//     ├─ row cache ─ hit ─ found
//     └─ flight ─ shared cache ─ budget ─ database ─ found, absent or unavailable

#include "guard/lookup.h"

#include <algorithm>
#include <cstring>

#include "key/plain_integer.h"

namespace keysieve {
namespace {

TimePoint AsOf(const GuardOptions& options, TimePoint arrival) {
  if (options.consistency == Consistency::kNoFeed) return TimePoint::min();
  return options.consistency == Consistency::kBounded ? arrival - options.max_staleness : arrival;
}

}  // namespace

Lookup::Lookup(std::shared_ptr<Guard> guard, Kind kind, Executor& executor,
               std::shared_ptr<Allowance> allowance)
    : guard_(std::move(guard)),
      kind_(kind),
      executor_(executor),
      allowance_(std::move(allowance)),
      shadow_(guard_->shadow()),
      arrival_(guard_->context().clock.Now()),
      as_of_(AsOf(guard_->options(), arrival_)),
      source_(guard_->trust().view()->source),
      integer_keys_(source_->codec().type() == KeyType::kInteger) {}

Lookup::~Lookup() {
  if (held_bytes_ > 0) allowance_->held -= held_bytes_;
}

bool Lookup::takes_integers() const {
  return kind_ == Kind::kCheck && keys_.empty() && integer_keys_;
}

void Lookup::Reserve(size_t keys) {
  if (takes_integers()) return integers_.reserve(keys);
  keys_.reserve(keys);
  answers_.reserve(keys);
}

Status Lookup::AddKey(std::string_view text) {
  Status parsed = source_->codec().Parse(text, keys_.emplace_back());
  if (parsed.ok()) {
    answers_.emplace_back();
  } else if (kind_ == Kind::kCheck && text.size() <= kMaxKeyBytes) {
    const bool reject = guard_->options().reject_malformed_keys;
    keys_.back().exact = false;
    if (reject && shadow_) guard_->counts().would_reject.Add();
    answers_.push_back({.outcome = reject && !shadow_ ? Outcome::kAbsent : Outcome::kMaybe});
  } else {
    keys_.pop_back();
    return parsed;
  }
  return {};
}

Status Lookup::AddKeys(std::span<const std::string_view> texts) {
  if (takes_integers()) {
    const size_t before = integers_.size();
    integers_.resize(before + texts.size());
    uint64_t* const values = integers_.data() + before;
    size_t plain = 0;
    while (plain < texts.size() && ParsePlainInteger(texts[plain], values[plain])) ++plain;
    integers_.resize(before + plain);
    texts = texts.subspan(plain);
    if (texts.empty()) return {};
    for (const uint64_t value : std::exchange(integers_, {})) {
      keys_.push_back(KeyCodec::FromUnsigned(value));
      answers_.emplace_back();
    }
  }
  for (const std::string_view text : texts) KS_TRY(AddKey(text));
  return {};
}

// Answers the keys that can be answered now, and sets the others waiting. It runs again when the
// wait is over. Returns whether the lookup is finished.
bool Lookup::Advance() {
  // The order matters. The fence is read first, so whatever the view's filter and null cache say
  // below is at least as new as the fence.
  const Fence& fence = guard_->context().fence;
  const bool fenced = fence.passed_at() > as_of_;
  const auto view = guard_->trust().view();
  const bool sound = view->complete() && (fenced || !(fence.failing() || fence_refused_));
  const bool trusted = sound && !shadow_;
  if (!integers_.empty()) return AdvanceIntegers(*view, sound, fenced);
  if (view->source != source_) Renormalise(view->source);

  may_exist_.assign(keys_.size(), 1);
  if (view->generation) view->generation->MayContain(keys_, may_exist_.data());

  if (shadow_ && sound && !std::exchange(shadow_counted_, true)) {
    guard_->counts().would_reject.Add(SampleAbsent());
  }

  bool needs_fence = false;
  Flights started;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (answers_[i].outcome != Outcome::kPending) continue;
    const bool rejected = may_exist_[i] == 0;
    if (rejected && trusted) {
      if (fenced) answers_[i].outcome = Outcome::kAbsent;
      needs_fence |= !fenced;
    } else if (kind_ == Kind::kCheck) {
      answers_[i].outcome = Outcome::kMaybe;
    } else if (auto cached = Consult(i, *view, trusted, rejected, started)) {
      if (fenced || cached->outcome == Outcome::kFound) {
        answers_[i] = std::move(*cached);
        answers_[i].stale = view->gap || fence.failing();
      } else {
        needs_fence = true;
      }
    }
  }
  if (needs_fence) AwaitFence();
  if (!started.empty()) guard_->Read(std::move(started));
  if (awaited_ == 0) Finish(trusted && view->generation->filter());
  return awaited_ == 0;
}

// The same for a check, with none of the work for each key.
bool Lookup::AdvanceIntegers(const View& view, bool sound, bool fenced) {
  may_exist_.assign(integers_.size(), 1);
  if (sound && view.source == source_) view.generation->MayContain(integers_, may_exist_.data());
  if (!fenced && !shadow_ && std::memchr(may_exist_.data(), 0, may_exist_.size()) != nullptr) {
    AwaitFence();
    return false;
  }
  size_t absent = SampleAbsent();
  if (shadow_) {
    guard_->counts().would_reject.Add(std::exchange(absent, 0));
    may_exist_.assign(integers_.size(), 1);
  }
  guard_->answers(Step::kFilter, Outcome::kAbsent).Add(absent);
  guard_->answers(Step::kFilter, Outcome::kMaybe).Add(integers_.size() - absent);
  return true;
}

// Returns what the caches hold for a key, or else puts the lookup on the key's flight.
std::optional<Answer> Lookup::Consult(size_t index, const View& view, bool trusted, bool suspect,
                                      Flights& started) {
  if (auto cached = view.caches->Probe(keys_[index], arrival_, trusted)) return cached;
  auto joined = view.caches->JoinOrStart(
      keys_[index], source_, trusted,
      [self = shared_from_this(), index](const FlightResult& landing) {
        self->executor_.Post([self, index, landing] { self->OnRead(index, landing); });
      });
  if (!joined.cached) ++awaited_;
  if (joined.started) {
    joined.started->suspect = suspect;
    started.push_back(std::move(joined.started));
  }
  return joined.cached;
}

void Lookup::AwaitFence() {
  ++awaited_;
  guard_->context().fence.Await([self = shared_from_this()](bool passed) {
    self->executor_.Post([self, passed] {
      self->fence_refused_ |= !passed;
      self->Resume();
    });
  });
}

void Lookup::OnRead(size_t index, const FlightResult& landing) {
  // A read that was sent before this lookup arrived may have missed a row that was committed in
  // between. The key then goes round again, to find the null and be fenced, or to be read anew.
  const bool too_early = landing.answer.outcome == Outcome::kAbsent && landing.sent <= as_of_;
  if (!too_early) Keep(answers_[index] = landing.answer);
  Resume();
}

// Rows are let go of as they land, so that no request can make us hold all that it names.
void Lookup::Keep(Answer& answer) {
  static const SharedText kOverLimit = std::make_shared<const std::string>(
      "the rows of this connection's unsent replies are over the limit of 64 MiB; ask for fewer");
  if (answer.outcome != Outcome::kFound) return;
  if (kind_ == Kind::kExistence) return answer.text.reset();
  if (!allowance_ || allowance_->last == answer.text.get()) return;
  if (allowance_->held > Allowance::kLimit) {
    answer = {Outcome::kUnavailable, Step::kShed, false, /*over_allowance=*/true, kOverLimit};
    return;
  }
  allowance_->last = answer.text.get();
  allowance_->held += answer.text->size();
  held_bytes_ += answer.text->size();
}

void Lookup::Resume() {
  if (--awaited_ == 0 && Advance() && done_) std::exchange(done_, nullptr)(shared_from_this());
}

// The key column changed its type or collation while the lookup waited.
void Lookup::Renormalise(const std::shared_ptr<Source>& source) {
  source_ = source;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const std::string spelling = keys_[i].spelling;
    const Status parsed = source_->codec().Parse(spelling, keys_[i]);
    if (answers_[i].outcome != Outcome::kPending || (parsed.ok() && kind_ != Kind::kCheck))
      continue;
    answers_[i] = kind_ == Kind::kCheck
                      ? Answer{.outcome = Outcome::kMaybe}
                      : Answer{.outcome = Outcome::kUnavailable,
                               .text = std::make_shared<const std::string>(parsed.error().message)};
  }
}

}  // namespace keysieve

#include "gate/visit.h"

#include <algorithm>

#include "guard/check.h"
#include "guard/lookup.h"
#include "guard/sift.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// The key of a meaning that is most likely to exist.
struct Likeliest {
  Seems seems = Seems::kAbsent;
  GatedGuard* gated = nullptr;
  const std::string* key = nullptr;
};

Likeliest Sift(const Meaning& meaning, TimePoint now) {
  Likeliest likeliest;
  for (const auto& [gated, texts] : meaning.by_guard) {
    for (const std::string& text : texts) {
      const Seems seems = Sift(*gated->guard, text, now);
      if (seems > likeliest.seems) likeliest = {seems, gated, &text};
      if (seems == Seems::kPresent) return likeliest;
    }
  }
  return likeliest;
}

bool MayPassAbsentKeys(Guard& guard) {
  const auto view = guard.trust().view();
  return view->generation && !view->generation->has_only_real_keys();
}

// What tells an unclear URL from others. A session's id and a campaign's parameters do not.
std::string PageOf(std::string_view target, const Meaning& meaning) {
  std::string page(target.substr(0, target.find_first_of(";?")));
  for (const Meaning::Keys& keys : meaning.by_guard) {
    for (const std::string& text : keys.texts) page.append("?").append(text);
  }
  return meaning.size() == 0 ? std::string(target) : page;
}

// Shadow mode is there to find hidden rows before any is denied, so the audit sees allowed keys
// too.
void OfferToAudit(const Meaning::Keys& keys) {
  Guard& guard = *keys.gated->guard;
  const auto [evidence, view] = guard.Observe();
  if (!evidence.shadow || !evidence.trusted() || keys.texts.empty()) return;
  const auto [first, stride] = guard.tally().absent_sample.NextPick();
  Key key;
  if (first == 0 && view->source->codec().Parse(keys.texts[0], key).ok() && key.exact)
    guard.tally().absent_sample.Offer(key, stride);
}

}  // namespace

bool Visit::Start(const Routes& routes, const Visitor& visitor) {
  UrlMeanings url = routes.Read(visitor.target);
  if (url.meanings.empty()) {
    counted_at_ = url.matched;
    Finish(url.matched == nullptr ? Passage::kNoRoute
           : url.excepted         ? Passage::kExcepted
                                  : Passage::kNoKey);
    return true;
  }
  counted_at_ = &url.meanings[0].strictest();
  const TimePoint now = counted_at_->guard->context().clock.Now();
  may_refuse_ = visitor.takes_refusal;
  const Likeliest present = Sift(url.meanings[0], now);
  for (Meaning& meaning : url.meanings) {
    const Seems seems = (&meaning == url.meanings.data() ? present : Sift(meaning, now)).seems;
    if (seems == Seems::kPresent) continue;
    distrusts_filter_ = seems == Seems::kUnreadable;
    miss_ = std::move(meaning);
    // One meaning could stay the same while another floods.
    OnMiss(visitor, /*may_be_page=*/!miss_.sure && url.meanings.size() == 1, now);
    return passage_.has_value();
  }
  // A flooder can fill a URL with keys until one is a false positive.
  Guard& guard = *present.gated->guard;
  miss_ = std::move(url.meanings[0]);
  distrusts_filter_ = visitor.only_reads && miss_.size() > 1 && guard.options().table.indexed &&
                      counted_at_->allowance->Stops(visitor.client, now) &&
                      MayPassAbsentKeys(guard) && !in_shadow() && MayStop();
  distrusts_filter_ ? Ask() : OnPass(*present.gated, *present.key, visitor, now);
  return passage_.has_value();
}

// Learning which of the passed keys are absent costs reads, so it waits for the signs of a flood.
void Visit::OnPass(GatedGuard& gated, const std::string& key, const Visitor& visitor,
                   TimePoint now) {
  MissAllowance& allowance = *std::exchange(counted_at_, &gated)->allowance;
  const bool suspect =
      allowance.NotePass(visitor.client, now) || allowance.flooded(now) || allowance.rate() == 0;
  if (!suspect || !MayPassAbsentKeys(*gated.guard)) return Finish(Passage::kPassed);
  const auto check = std::make_shared<Check>(Hold(gated), executor_, buffer_share_);
  check->LeaveUncounted();
  if (check->AddKey(key).ok()) check->Start();
  Finish(Passage::kPassed);
}

void Visit::OnMiss(const Visitor& visitor, bool may_be_page, TimePoint now) {
  counted_at_ = &miss_.strictest();
  if (!visitor.only_reads) return Finish(Passage::kOtherMethod);
  const std::string page = may_be_page ? PageOf(visitor.target, miss_) : "";
  if (!counted_at_->allowance->Allows(visitor.client, page, now)) {
    const TimePoint late_after = counted_at_->late_after;
    skips_fence_ = late_after != TimePoint::max() &&
                   late_after == counted_at_->guard->context().fence.passed_at() && can_read();
    return Ask();
  }
  std::ranges::for_each(miss_.by_guard, OfferToAudit);
  Finish(Passage::kAllowed);
}

bool Visit::MayStop() const {
  return miss_.sure || (may_refuse_ && counted_at_->allowance->rate() > 0);
}

bool Visit::in_shadow() const {
  return std::ranges::any_of(miss_.by_guard,
                             [](const Meaning::Keys& keys) { return keys.gated->guard->shadow(); });
}

// Without the feed, a row that moves between shards could slip past the reads.
bool Visit::can_read() const {
  return !in_shadow() && std::ranges::all_of(miss_.by_guard, [](const Meaning::Keys& keys) {
    const GuardOptions& options = keys.gated->guard->options();
    return options.table.indexed && !options.sharded();
  });
}

// Null if nothing could call the keys absent.
std::optional<Visit::Asked> Visit::NewRequest(const Meaning::Keys& keys) {
  Guard& guard = *keys.gated->guard;
  const bool trusted = guard.Observe().evidence.trusted();
  if (!trusted && !can_read()) return std::nullopt;
  const bool doubts = distrusts_filter_ && guard.options().table.indexed && !in_shadow();
  if (trusted && !skips_fence_ && !doubts) {
    auto check = std::make_shared<Check>(Hold(*keys.gated), executor_, buffer_share_);
    check->Rehearse();
    for (const std::string& text : keys.texts) {
      if (!check->AddKey(text).ok()) return std::nullopt;
    }
    return Asked{std::move(check), false};
  }
  auto lookup = std::make_shared<Lookup>(Hold(*keys.gated), executor_, Lookup::Kind::kExistence,
                                         buffer_share_);
  lookup->BePatient();
  if (skips_fence_) lookup->SkipFence();
  for (const std::string& text : keys.texts) {
    if (lookup->AddKey(text).ok()) continue;
    if (!guard.options().reject_malformed_keys) return std::nullopt;
    miss_.sure = false;  // No read can tell what the application makes of it.
  }
  return Asked{std::move(lookup), true};
}

void Visit::Ask() {
  for (const Asked& earlier : std::exchange(asked_, {})) earlier.request->Abandon();
  waiting_ = 0;
  for (const Meaning::Keys& keys : miss_.by_guard) {
    if (keys.texts.empty()) continue;
    std::optional<Asked> asked = NewRequest(keys);
    if (!asked) return Finish(Passage::kUnsure);
    asked->request->LeaveUncounted();
    asked_.push_back(std::move(*asked));
  }
  if (!MayStop()) return Finish(Passage::kUnsure);
  for (const Asked& asked : asked_) {
    if (asked.request->Start()) continue;
    ++waiting_;
    asked.request->OnDone([self = shared_from_this()](const std::shared_ptr<const Request>&) {
      if (--self->waiting_ == 0) self->Judge();
    });
  }
  if (waiting_ == 0) Judge();
}

void Visit::Judge() {
  bool found = false;
  bool unsure = false;
  bool overruled = in_shadow();
  Step step = Step::kFilter;
  for (const auto& [request, reads] : asked_) {
    if (reads) {
      for (const Answer& answer : static_cast<const Lookup&>(*request).answers()) {
        found |= answer.outcome == Outcome::kFound;
        unsure |= answer.outcome != Outcome::kAbsent;
        step = std::max(step, answer.step);
      }
      continue;
    }
    const auto& check = static_cast<const Check&>(*request);
    overruled |= check.overruled() > 0;
    if (check.LacksAll()) continue;
    unsure = true;
    found |= check.guard().Observe().evidence.trusted();
  }
  if (found) return Finish(Passage::kPassed);
  if (!unsure && overruled) return Finish(Passage::kShadowed);
  if (!unsure) return Finish(miss_.sure ? Passage::kDenied : Passage::kRefused, step);
  // The fence has failed meanwhile.
  if (std::ranges::all_of(asked_, &Asked::reads) || !can_read()) return Finish(Passage::kUnsure);
  skips_fence_ = true;
  Ask();
}

void Visit::HurryIfLate(Duration waited) {
  if (passage_ || waited < 40ms) return;
  const GuardContext& context = counted_at_->guard->context();
  if (waited < 20ms + context.fence.interval()) return;
  const auto needs_no_fence = [](const Asked& asked) {
    return asked.reads && !asked.request->guard().Observe().evidence.trusted();
  };
  if (skips_fence_ || !can_read() || std::ranges::all_of(asked_, needs_no_fence)) return;
  const TimePoint passed_at = context.fence.passed_at();
  if (passed_at <= context.clock.Now() - waited) counted_at_->late_after = passed_at;
  skips_fence_ = true;
  Ask();
}

void Visit::GiveUp() {
  if (!passage_) Finish(Passage::kUnsure);
}

void Visit::Finish(Passage passage, Step step) {
  const auto self = weak_from_this().lock();  // The requests may be all that holds it.
  passage_ = passage;
  if (counted_at_ != nullptr) {
    counted_at_->requests[static_cast<size_t>(passage)].Add();
    Tally& tally = counted_at_->guard->tally();
    passage >= Passage::kDenied ? tally.CountAbsent(step)
                                : tally.CountPassed(passage == Passage::kShadowed);
  }
  for (const Asked& asked : std::exchange(asked_, {})) asked.request->Abandon();
  if (done_) std::exchange(done_, nullptr)();
}

}  // namespace keysieve

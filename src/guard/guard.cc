#include "guard/guard.h"

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

Guard::Guard(GuardOptions options, const GuardContext& context, std::unique_ptr<Router> router)
    : options_(std::move(options)), context_(context), router_(std::move(router)) {
  // Without a feed, nothing would undo what was learned.
  if (options_.consistency != Consistency::kNoFeed && options_.null_ttl > Duration::zero()) {
    repeats_ = std::make_unique<Repeats>();
    trust_.Listen(*repeats_);
  }
  router_->Bind(*this);
}

Observation Guard::Observe() const {
  const TimePoint fenced_at = context_.fence.passed_at();  // Before the view: see promise.cc.
  auto view = trust_.view();
  return {{.current_to = fenced_at > view->needs_fence_after ? fenced_at : TimePoint::min(),
           .complete = view->complete(),
           .can_fence = !context_.fence.failing(),
           .shadow = shadow_},
          std::move(view)};
}

void Guard::SetShadow(bool shadow) {
  if (shadow_.exchange(shadow) == shadow) return;
  LogInfo(Cat("guard ", options_.name, shadow ? " is in shadow mode" : " has left shadow mode"));
}

void Guard::OnUnlogged(std::span<const Change> changes) {
  router_->OnUnlogged(changes);
  trust_.OnChanges(changes);
}

GuardStatus Guard::status() const {
  const auto [evidence, view] = Observe();
  GuardStatus status{.generation = view->builds};
  if (!evidence.trusted()) status.reason = view->gap ? view->gap : context_.fence.fault();
  if (view->builds > 0)
    status.state = status.reason ? TrustState::kUntrusted : TrustState::kTrusted;
  if (std::string why = view->source->bypass_reason(); options_.filter && !why.empty()) {
    status.filter_bypass = std::move(why);
  }
  if (std::string why = view->source->row_error(); !why.empty()) status.row_error = std::move(why);
  if (const Generation* generation = view->generation.get(); generation && generation->keys()) {
    const KeySet& keys = *generation->keys();
    status.filter = keys.record().kind();
    status.keys = generation->rows();
    status.capacity = keys.capacity();
    status.filter_bytes = keys.bytes();
    status.predicted_rate = keys.PredictedRate(generation->load());
    if (status.filter != FilterKind::kExact) {  // Which never fills up.
      status.fill = static_cast<double>(generation->load()) / static_cast<double>(status.capacity);
    }
    if (generation->bypassed()) {
      status.filter_bypass = "a stored key has characters whose collation cannot be reproduced";
    }
  }
  return status;
}

Result<std::vector<uint8_t>> Guard::Announce(std::span<const std::string_view> keys) {
  std::vector<uint8_t> known(keys.size(), 1);
  std::vector<Change> changes(keys.size(), {.kind = Change::Kind::kInsert});
  // Again, if the schema changed meanwhile.
  for (std::shared_ptr<Source> source; source != trust_.view()->source;) {
    const auto view = trust_.view();
    source = view->source;
    for (size_t i = 0; i < keys.size(); ++i) {
      KS_TRY(source->codec().Parse(keys[i], changes[i].key));
      if (view->generation) view->generation->MayContain({&changes[i].key, 1}, &known[i]);
      changes[i].counted = known[i] == 0;
    }
    OnUnlogged(changes);
  }
  return known;
}

Result<bool> Guard::Evict(std::string_view key) {
  const auto view = trust_.view();
  Change change{.kind = Change::Kind::kInsert};  // Which drops a null too.
  KS_TRY(view->source->codec().Parse(key, change.key));
  const bool cached = view->caches->Get(change.key, context_.clock.Now(), false).has_value();
  router_->Evict(change);
  view->caches->Invalidate({&change, 1});
  return cached;
}

}  // namespace keysieve

#include "guard/guard.h"

#include "base/log.h"
#include "base/text.h"
#include "guard/shared_rows.h"

namespace keysieve {

Guard::Guard(GuardOptions options, const GuardContext& context)
    : options_(std::move(options)),
      context_(context),
      trust_(options_, context.memory, context.clock),
      mirrors_(options_.mirrors.size()) {
  if (context.shared == nullptr || options_.ttl == Duration::zero()) return;
  shared_rows_ = std::make_shared<SharedRows>(context, options_.ttl);
  trust_.Listen(shared_rows_->ledger());
}

void Guard::SetShadow(bool shadow) {
  if (shadow_.exchange(shadow) == shadow) return;
  LogInfo(Cat("guard ", options_.name, shadow ? " is in shadow mode" : " has left shadow mode"));
}

void Guard::Read(Flights flights) {
  if (shared_rows_) return shared_rows_->Read(std::move(flights));
  context_.budget.Submit(std::move(flights));
}

GuardStatus Guard::status() const {
  // The report first: once it shows a build as over, the view has that build's result.
  const std::lock_guard lock(report_mutex_);
  const auto view = trust_.view();
  GuardStatus status{.reason = view->gap, .generation = view->builds};
  if (!status.reason) status.reason = context_.fence.fault();
  if (view->builds > 0)
    status.state = status.reason ? TrustState::kUntrusted : TrustState::kTrusted;
  if (std::string why = view->source->bypass_reason(); options_.filter && !why.empty()) {
    status.filter_bypass = std::move(why);
  }
  if (const Generation* generation = view->generation.get(); generation && generation->filter()) {
    const FilterShape& shape = generation->filter()->shape();
    status.keys = generation->rows();
    status.capacity = generation->capacity();
    status.filter_bytes = shape.bytes();
    status.predicted_rate = PredictedRate(shape, generation->load());
    status.fill = static_cast<double>(generation->load()) / static_cast<double>(status.capacity);
    if (generation->bypassed()) {
      status.filter_bypass = "a stored key has characters whose collation cannot be reproduced";
    }
  }
  status.rebuild = report_;
  status.rebuild.running |= rebuild_requested_;
  status.mirrors = mirrors_;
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
    trust_.OnChanges(changes);
  }
  std::unique_lock lock(report_mutex_);
  const auto successor = successor_.lock();
  lock.unlock();
  if (successor) std::ignore = successor->Announce(keys);  // Its keys may be of another type.
  return known;
}

void Guard::HandOverTo(const std::shared_ptr<Guard>& next) {
  const std::lock_guard lock(report_mutex_);
  successor_ = next;
}

Result<bool> Guard::Evict(std::string_view key) {
  const auto view = trust_.view();
  Change change{.kind = Change::Kind::kInsert};  // Which drops a null too.
  KS_TRY(view->source->codec().Parse(key, change.key));
  const bool cached = view->caches->Probe(change.key, context_.clock.Now(), false).has_value();
  if (shared_rows_) shared_rows_->Evict(*view->source, change);
  view->caches->Invalidate({&change, 1});
  return cached;
}

void Guard::RequestRebuild() {
  const std::lock_guard lock(report_mutex_);
  rebuild_requested_ = true;
  Doubt();
}

bool Guard::TakeRebuildRequest() {
  const std::lock_guard lock(report_mutex_);
  report_.running |= rebuild_requested_;
  return std::exchange(rebuild_requested_, false);
}

void Guard::ReportRebuild(const RebuildReport& report) {
  const std::lock_guard lock(report_mutex_);
  report_ = report;
}

void Guard::ReportMirror(size_t index, const MirrorReport& report) {
  const std::lock_guard lock(report_mutex_);
  mirrors_[index] = report;
}

}  // namespace keysieve

#include "guard/guard.h"

namespace keysieve {

GuardStatus Guard::status() const {
  // The report first: once it shows a build as over, the view has that build's result.
  const std::lock_guard lock(report_mutex_);
  const auto view = trust_.view();
  GuardStatus status{.reason = view->loss, .generation = view->builds};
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
    if (generation->bypassed()) {
      status.filter_bypass = "a stored key has characters whose collation cannot be reproduced";
    }
  }
  status.rebuild = report_;
  status.rebuild.running |= rebuild_requested_;
  return status;
}

Status Guard::Announce(std::span<const std::string_view> keys) {
  std::vector<Change> changes(keys.size(), {.kind = Change::Kind::kInsert});
  for (std::shared_ptr<Source> source; source != trust_.view()->source;) {
    source = trust_.view()->source;  // Again, if the schema changed meanwhile.
    for (size_t i = 0; i < keys.size(); ++i) KS_TRY(source->codec().Parse(keys[i], changes[i].key));
    trust_.Apply(changes);
  }
  return {};
}

void Guard::RequestRebuild() {
  const std::lock_guard lock(report_mutex_);
  rebuild_requested_ = true;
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

}  // namespace keysieve

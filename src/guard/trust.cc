#include "guard/trust.h"

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

std::shared_ptr<const View> Trust::view() const {
  const std::lock_guard lock(view_mutex_);
  return view_;
}

void Trust::Publish(View next) {
  auto view = std::make_shared<const View>(std::move(next));
  const std::lock_guard lock(view_mutex_);
  view_.swap(view);
}

void Trust::Adopt(std::shared_ptr<Source> source) {
  const std::lock_guard lock(writer_);
  const bool same_schema = view_->source && view_->source->schema() == source->schema();
  if (same_schema && view_->source->origin() == source->origin()) return;
  View next = *view_;
  next.source = std::move(source);
  if (!same_schema) {
    if (next.generation && !next.gap) next.gap = "the table's schema changed";
    next.caches = std::make_shared<Caches>(memory_, options_, clock_);
    next.generation = nullptr;
  }
  Publish(std::move(next));
}

void Trust::BeginBuild(std::shared_ptr<Generation> next) {
  const std::lock_guard lock(writer_);
  building_ = std::move(next);
  // The feed did not watch over what was cached since the loss.
  if (!view_->complete()) view_->caches->DropAll();
}

bool Trust::FinishBuild(uint64_t gaps) {
  const std::lock_guard lock(writer_);
  View next = *view_;
  next.generation = std::exchange(building_, nullptr);
  if (next.gaps != gaps) return false;
  next.gap.reset();
  ++next.builds;
  next.caches->DropNulls();  // A rebuild is what makes rows appear that the feed did not report.
  Publish(std::move(next));
  return true;
}

void Trust::AbandonBuild() {
  const std::lock_guard lock(writer_);
  building_ = nullptr;
}

void Trust::OnChanges(std::span<const Change> changes) {
  const std::lock_guard lock(writer_);
  if (view_->generation) view_->generation->Apply(changes);
  if (building_) building_->Apply(changes);
  for (ChangeSink* listener : listeners_) listener->OnChanges(changes);
  if (view_->caches) view_->caches->Invalidate(changes);
}

void Trust::OnUnknownRows() {
  const std::lock_guard lock(writer_);
  for (ChangeSink* listener : listeners_) listener->OnUnknownRows();
  if (view_->caches) view_->caches->DropRows();
}

void Trust::OnGap(const std::string& reason) {
  const std::lock_guard lock(writer_);
  if (view_->complete()) LogWarning(Cat("guard ", options_.name, " is untrusted: ", reason));
  View next = *view_;
  next.gap = reason;
  ++next.gaps;
  for (ChangeSink* listener : listeners_) listener->OnGap(reason);
  if (next.caches) next.caches->DropAll();
  Publish(std::move(next));
}

void Trust::Retire() {
  const std::lock_guard lock(writer_);
  View next = *view_;
  next.gap = "the guard was removed or replaced";
  Publish(std::move(next));
}

void Trust::OnPosition(const LogPosition& position) {
  const std::lock_guard lock(writer_);
  for (ChangeSink* listener : listeners_) listener->OnPosition(position);
}

void Trust::Listen(ChangeSink& listener) {
  const std::lock_guard lock(writer_);
  listeners_.push_back(&listener);
}

void Trust::Unlisten(ChangeSink& listener) {
  const std::lock_guard lock(writer_);
  std::erase(listeners_, &listener);
}

}  // namespace keysieve

#include "guard/trust.h"

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

// A search of shards sees for itself which of them are watched.
void Trust::Publish() {
  if (view_.caches) view_.caches->SetWatched(!view_.gap || options_.sharded());
  published_.Set(std::make_shared<const View>(view_));
}

void Trust::Adopt(std::shared_ptr<Source> source) {
  const MutexLock lock(writer_);
  const bool same_schema = view_.source && view_.source->schema() == source->schema();
  if (same_schema && view_.source->origin() == source->origin()) return;
  view_.source = std::move(source);
  if (!same_schema) {
    if (view_.generation && !view_.gap) view_.gap = "the table's schema changed";
    view_.caches = Caches::Create(memory_, options_.ttl, options_.null_ttl, clock_);
    view_.generation = nullptr;
  }
  Publish();
}

void Trust::BeginBuild(std::shared_ptr<Generation> next) {
  const MutexLock lock(writer_);
  building_ = std::move(next);
  // The feed did not watch over what was cached since the gap.
  if (!view_.complete()) view_.caches->DropAll();
  view_.caches->SetWatched(true);
}

bool Trust::FinishBuild(uint64_t gaps) {
  const MutexLock lock(writer_);
  if (view_.gaps != gaps) {
    building_ = nullptr;
    Publish();
    view_.caches->DropAll();  // The gap may be from before BeginBuild().
    return false;
  }
  view_.gap.reset();
  TakeBuild();
  return true;
}

void Trust::FinishShards(uint64_t gaps, const std::optional<std::string>& lack) {
  const MutexLock lock(writer_);
  if (view_.gaps == gaps) view_.gap = lack;
  view_.needs_fence_after = clock_.Now();
  TakeBuild();
}

void Trust::TakeBuild() {
  if (building_ || !view_.gap) ++view_.builds;
  if (building_) {
    view_.generation = std::exchange(building_, nullptr);
    ++view_.generations;
  }
  view_.caches->DropNulls();  // A rebuild is what makes rows appear that the feed did not report.
  Publish();
}

void Trust::AbandonBuild() {
  const MutexLock lock(writer_);
  building_ = nullptr;
}

void Trust::OnChanges(std::span<const Change> changes) {
  const MutexLock lock(writer_);
  if (view_.generation) view_.generation->Apply(changes);
  if (building_) building_->Apply(changes);
  for (ChangeSink* listener : listeners_) listener->OnChanges(changes);
  if (view_.caches) view_.caches->Invalidate(changes);
}

void Trust::OnUnknownRows() {
  const MutexLock lock(writer_);
  for (ChangeSink* listener : listeners_) listener->OnUnknownRows();
  for (const auto& generation : {view_.generation, building_}) {
    if (generation) generation->NoteUnknownDeletes();
  }
  if (view_.caches) view_.caches->DropRows();
}

void Trust::OnGap(const std::string& reason) {
  const MutexLock lock(writer_);
  if (view_.complete()) LogWarning(Cat("guard ", options_.name, " is untrusted: ", reason));
  view_.gap = reason;
  ++view_.gaps;
  Publish();
  for (ChangeSink* listener : listeners_) listener->OnGap(reason);
  if (view_.caches) view_.caches->DropAll();
}

void Trust::Retire() {
  const MutexLock lock(writer_);
  view_.gap = "the guard was removed or replaced";
  Publish();
}

void Trust::OnPosition(const LogPosition& position) {
  const MutexLock lock(writer_);
  for (ChangeSink* listener : listeners_) listener->OnPosition(position);
}

void Trust::Listen(ChangeSink& listener) {
  const MutexLock lock(writer_);
  listeners_.push_back(&listener);
}

void Trust::Unlisten(ChangeSink& listener) {
  const MutexLock lock(writer_);
  std::erase(listeners_, &listener);
}

}  // namespace keysieve

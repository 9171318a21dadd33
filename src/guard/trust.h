#pragma once

#include "base/published.h"
#include "cache/caches.h"
#include "guard/generation.h"
#include "guard/options.h"

namespace keysieve {

// What a lookup may rely on. A published view never changes, though its parts follow the feed.
struct View {
  std::shared_ptr<Source> source;
  std::shared_ptr<Caches> caches;          // Keyed by that source's codec.
  std::shared_ptr<Generation> generation;  // Null while loading, and after a change of schema.
  uint64_t builds = 0;                     // Finished so far.
  uint64_t generations = 0;                // Of those, the ones that scanned every table.
  uint64_t gaps = 0;                       // Times that the feed has reported one.
  std::optional<std::string> gap;          // Its reason, until a build has made up for it.
  // Earlier fences do not vouch for the filter. ShardBuilder says why.
  TimePoint needs_fence_after = TimePoint::min();

  // Whether the filter and the nulls hold all that the feed has passed.
  bool complete() const { return generation && !gap; }
};

// Keeps a guard's view up to date. The feed reports changes and gaps to it, builds hand it new
// filters, and lookups take its view. That is incomplete until the first build, and from each gap
// until the next. Thread-safe.
class Trust final : public ChangeSink {
 public:
  Trust(const GuardOptions& options, CacheMemory& memory, const Clock& clock)
      : options_(options), memory_(memory), clock_(clock) {}

  std::shared_ptr<const View> view() const { return published_.Get(); }

  // Takes the source that the feed now follows. A new schema voids the filter and the caches.
  void Adopt(std::shared_ptr<Source> source);

  // From here on, `next` gets every change too. The scan must start after this.
  void BeginBuild(std::shared_ptr<Generation> next);
  // Swaps the new generation in, unless the feed has left a gap since the view had `gaps`.
  bool FinishBuild(uint64_t gaps);
  // The same for shards, which may have been scanned into the present generation. A gap or a `lack`
  // keeps the view incomplete, but what was built stays.
  void FinishShards(uint64_t gaps, const std::optional<std::string>& lack);
  void AbandonBuild();
  // Before the feed stops following: lookups may still be under way.
  void Retire();

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override;
  void OnGap(const std::string& reason) override;
  void OnPosition(const LogPosition& position) override;

  // `listener` gets each of those calls too, one at a time, before the caches act on it.
  void Listen(ChangeSink& listener);
  void Unlisten(ChangeSink& listener);

 private:
  void TakeBuild() REQUIRES(writer_);
  void Publish() REQUIRES(writer_);

  const GuardOptions& options_;
  CacheMemory& memory_;
  const Clock& clock_;

  Mutex writer_;  // Held to change anything, so that no change falls between two filters.
  View view_ GUARDED_BY(writer_);
  std::shared_ptr<Generation> building_ GUARDED_BY(writer_);
  std::vector<ChangeSink*> listeners_ GUARDED_BY(writer_);
  Published<View> published_{std::make_shared<const View>()};
};

}  // namespace keysieve

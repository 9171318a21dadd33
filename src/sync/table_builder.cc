#include <utility>

#include "base/text.h"
#include "sync/builder.h"

namespace keysieve {
namespace {

class TableBuilder final : public Builder {
 public:
  TableBuilder(Guard& guard, ChangeFeed& feed)
      : spec_(guard.options().table), trust_(guard.trust()), feed_(feed) {}

  Status Attach() override { return AttachAndCountGaps().status(); }
  void OnFollowed(const std::shared_ptr<Source>& source, uint64_t gaps) override {
    trust_.Adopt(source);
    followed_after_ = gaps;
  }
  void Detach() override { feed_.Unfollow(trust_); }

  // No row falls between the scan and the feed:
  //   1. The feed follows the table, and the gaps so far are counted.
  //   2. BeginBuild(): from here on, the feed adds each new key to the new filter too.
  //   3. The scan starts. It finds every row that the feed reported before step 2.
  //   4. FinishBuild() swaps the new filter in, unless the feed has left a gap since step 1.
  // The old filter serves until then.
  Status Build(const BuildPlan& plan) override {
    KS_ASSIGN(const uint64_t gaps, AttachAndCountGaps());
    followed_after_.reset();  // Each later build reads the schema again.
    const auto source = trust_.view()->source;
    KS_ASSIGN(auto key_set, plan.new_key_set(*source));
    const auto next = std::make_shared<Generation>(std::move(key_set));
    trust_.BeginBuild(next);

    if (next->keys() != nullptr) {
      uint64_t visited = 0;
      const auto add = [&](std::span<const Key> keys) {
        next->AddScanned(keys);
        visited += keys.size();
        plan.on_scanned(visited / source->scan_passes());
        return !plan.stop.stop_requested() && trust_.view()->gaps == gaps;
      };
      const Result<uint64_t> rows = source->Scan(add, plan.stop);
      if (rows.ok() && !plan.stop.stop_requested()) {
        next->FinishScan(*rows);
      } else if (trust_.view()->gaps == gaps) {
        trust_.AbandonBuild();
        return rows.ok() ? Error{"stopped"} : rows.error();
      }
    }
    plan.before_swap();
    if (trust_.FinishBuild(gaps)) return {};
    return Error{Cat("during the scan, ", trust_.view()->gap.value_or(""))};
  }

  Result<std::string> Bookmark() override { return feed_.Bookmark(); }

  Status Restore(const Load& load, const std::stop_token& stop) override {
    KS_ASSIGN(const uint64_t gaps, AttachAndCountGaps());
    followed_after_.reset();
    KS_ASSIGN(const Saved loaded, load());
    trust_.BeginBuild(loaded.generation);
    ReplaySink sink(*loaded.generation);
    const Follower follower{spec_, &sink};
    const Status replayed = feed_.Replay({&follower, 1}, loaded.bookmark, stop);
    if (!replayed.ok() || !sink.gap.ok()) {
      trust_.AbandonBuild();
      return replayed.ok() ? sink.gap : replayed;
    }
    return trust_.FinishBuild(gaps) ? Status() : Error{trust_.view()->gap.value_or("")};
  }

 private:
  // Returns a count of gaps that are all older than the attachment. It has to be read before
  // Follow(), which may itself report a gap; then it is read again.
  Result<uint64_t> AttachAndCountGaps() {
    for (int attempt = 1;; ++attempt) {
      const uint64_t gaps = trust_.view()->gaps;
      if (followed_after_ == gaps) return gaps;
      KS_ASSIGN(const auto source, feed_.Follow(spec_, trust_));
      OnFollowed(source, gaps);
      if (trust_.view()->gaps == gaps || attempt == 2) return gaps;
    }
  }

  const TableSpec& spec_;
  Trust& trust_;
  ChangeFeed& feed_;
  std::optional<uint64_t> followed_after_;  // So many gaps, for the build to come.
};

}  // namespace

std::unique_ptr<Builder> NewTableBuilder(Guard& guard, ChangeFeed& feed) {
  return std::make_unique<TableBuilder>(guard, feed);
}

}  // namespace keysieve

#pragma once

#include "gate/routes.h"
#include "guard/request.h"

namespace keysieve {

// A request of the application's, as its gateway describes it.
struct Visitor {
  std::string_view target;
  MissAllowance::Client client;
  bool only_reads = true;
  bool takes_refusal = true;  // The gateway would not show it as a 404.
};

// One such request on its way through the gate. It denies only what checks or lookups call absent.
// It must be owned by a shared_ptr, and is used only on its executor.
//
//   routes ─ a key may exist ─ pass
//     │ a miss
//     ├─ within the allowance ─ pass
//     └─ check, or lookup if the feed is late ─ absent ─ deny, or refuse if the URL is unclear
class Visit : public std::enable_shared_from_this<Visit> {
 public:
  // `owner` keeps the routes' guards.
  Visit(std::shared_ptr<const void> owner, Executor& executor,
        std::shared_ptr<BufferShare> buffer_share = nullptr)
      : owner_(std::move(owner)), executor_(executor), buffer_share_(std::move(buffer_share)) {}

  // Returns true if it was decided at once. Otherwise it goes on by itself, and calls what OnDone()
  // was given.
  bool Start(const Routes& routes, const Visitor& visitor);
  void OnDone(std::function<void()> done) { done_ = std::move(done); }

  // Reads the keys in place of waiting for the fence, where they can be read, if it has `waited`
  // longer than a fence should take.
  void HurryIfLate(Duration waited);
  // Lets it pass.
  void GiveUp();

  // Null until it is decided.
  std::optional<Passage> passage() const { return passage_; }
  // Of a request that was denied.
  const std::string& guard_name() const { return counted_at_->guard->options().name; }

 private:
  struct Asked {
    std::shared_ptr<Request> request;
    bool reads;
  };

  void OnMiss(const Visitor& visitor, bool may_be_page, TimePoint now);
  void OnPass(GatedGuard& gated, const std::string& key, const Visitor& visitor, TimePoint now);
  void Ask();
  std::optional<Asked> NewRequest(const Meaning::Keys& keys);
  void Judge();
  bool MayStop() const;
  bool in_shadow() const;
  bool can_read() const;
  std::shared_ptr<Guard> Hold(GatedGuard& gated) const { return {owner_, gated.guard.get()}; }
  // `step` is where a miss was found absent.
  void Finish(Passage passage, Step step = Step::kFilter);

  const std::shared_ptr<const void> owner_;
  Executor& executor_;
  const std::shared_ptr<BufferShare> buffer_share_;
  GatedGuard* counted_at_ = nullptr;
  Meaning miss_;
  bool may_refuse_ = false;
  bool distrusts_filter_ = false;  // A key that it passes is read.
  bool skips_fence_ = false;
  std::vector<Asked> asked_;
  size_t waiting_ = 0;
  std::optional<Passage> passage_;
  std::function<void()> done_;
};

}  // namespace keysieve

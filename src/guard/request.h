#pragma once

#include "base/buffer_share.h"
#include "base/executor.h"
#include "guard/guard.h"

namespace keysieve {

// One client's keys on their way through a guard: what a Lookup and a Check share. The servers make
// one, add the keys, and start it. It must be owned by a shared_ptr, and is used only on its
// executor.
class Request : public std::enable_shared_from_this<Request> {
 public:
  using Done = std::function<void(std::shared_ptr<const Request>)>;

  // Notes the time of arrival: every key must have been received by now. What it holds counts
  // against `buffer_share`, if there is one, for as long as it lasts.
  Request(std::shared_ptr<Guard> guard, Executor& executor,
          std::shared_ptr<BufferShare> buffer_share = nullptr);
  virtual ~Request();

  virtual void Reserve(size_t keys) = 0;
  // Stops at the first key that it cannot take.
  virtual Status AddKeys(std::span<const std::string_view> texts) = 0;
  Status AddKey(std::string_view text) { return AddKeys({&text, 1}); }
  virtual size_t size() const = 0;

  // Returns true if all keys were answered at once. Otherwise the request goes on by itself, even
  // if its owner lets go, and calls what OnDone() was given.
  bool Start();
  void OnDone(Done done) { done_ = std::move(done); }
  // For one that waits. It is then neither answered nor counted.
  void Abandon();
  // Before Start(): "absent" must hold as of its arrival, also if the guard is bounded.
  void BeStrict() { as_of_ = arrival_; }
  // Before Start(): it goes on as if the feed were down.
  void SkipFence() { fence_failed_ = true; }
  // Before Start(): the caller has the tally count what came of it.
  void LeaveUncounted() { counts_ = false; }
  bool finished() const { return view_ == nullptr; }
  const Guard& guard() const { return *guard_; }
  Tally& tally() const { return guard_->tally(); }

 protected:
  // Answers the keys that it can, and starts waits for the others. It runs again when all waits are
  // over, until it starts none.
  virtual void Advance() = 0;

  Observation Observe() const;
  // These return false if the bytes do not fit. The keys are counted once, with `each` more for
  // each.
  bool Hold(size_t bytes);
  bool HoldKeys(std::span<const Key> keys, size_t each);
  void AwaitFence();
  // Ends one of `waits_`.
  void Resume();

  const std::shared_ptr<Guard> guard_;
  Executor& executor_;
  const std::shared_ptr<BufferShare> buffer_share_;
  const TimePoint arrival_;
  TimePoint as_of_;  // "Absent" must hold for every commit that returned up to this time.
  std::shared_ptr<const View> view_;  // Whose codec made the keys.
  size_t waits_ = 0;
  bool counts_ = true;

 private:
  size_t held_bytes_ = 0;
  bool holds_keys_ = false;
  bool fence_failed_ = false;
  bool abandoned_ = false;
  Done done_;
};

}  // namespace keysieve

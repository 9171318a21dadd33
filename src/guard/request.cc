#include "guard/request.h"

namespace keysieve {
namespace {

TimePoint AsOf(const GuardOptions& options, TimePoint arrival) {
  if (options.consistency == Consistency::kNoFeed) return TimePoint::min();
  return options.consistency == Consistency::kBounded ? arrival - options.max_staleness : arrival;
}

}  // namespace

Request::Request(std::shared_ptr<Guard> guard, Executor& executor,
                 std::shared_ptr<BufferShare> buffer_share)
    : guard_(std::move(guard)),
      executor_(executor),
      buffer_share_(std::move(buffer_share)),
      arrival_(guard_->context().clock.Now()),
      as_of_(AsOf(guard_->options(), arrival_)),
      view_(guard_->trust().view()) {}

Request::~Request() {
  if (held_bytes_ > 0) buffer_share_->Release(held_bytes_);
}

bool Request::Hold(size_t bytes) {
  if (!buffer_share_) return true;
  if (!buffer_share_->TryHold(bytes)) return false;
  held_bytes_ += bytes;
  return true;
}

bool Request::HoldKeys(std::span<const Key> keys, size_t each) {
  if (std::exchange(holds_keys_, true)) return true;
  size_t bytes = each * size();
  for (const Key& key : keys) bytes += sizeof key + 2 * (key.id.size() + key.spelling.size());
  return bytes < 1024 || Hold(bytes);  // The connection counts that much for each request.
}

bool Request::Start() {
  Advance();
  if (waits_ == 0) view_.reset();  // An unsent reply must not keep an old filter in memory.
  return finished();
}

Observation Request::Observe() const {
  Observation seen = guard_->Observe();
  seen.evidence.can_fence &= !fence_failed_;  // So that no request waits for ever.
  return seen;
}

void Request::AwaitFence() {
  ++waits_;
  guard_->context().fence.Await([self = shared_from_this()](bool passed) {
    self->executor_.Post([self, passed] {
      self->fence_failed_ |= !passed;
      self->Resume();
    });
  });
}

void Request::Abandon() {
  abandoned_ = true;
  done_ = nullptr;
}

void Request::Resume() {
  if (--waits_ == 0 && !abandoned_ && Start() && done_)
    std::exchange(done_, nullptr)(shared_from_this());
}

}  // namespace keysieve

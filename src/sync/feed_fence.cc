#include "sync/feed_fence.h"

#include <thread>

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

std::optional<std::string> FeedFence::fault() const {
  const MutexLock lock(mutex_);
  return fault_;
}

void FeedFence::Await(std::function<void(bool passed)> done) {
  MutexLock lock(mutex_);
  if (fault_ || waiters_.size() >= options_.max_waiters) {
    lock.unlock();
    done(false);
    return;
  }
  waiters_.push_back(std::move(done));
  if (waiters_.size() == 1) wanted_.Set();
}

void FeedFence::Send() {
  // The waiters are taken before the fence is sent. Those who come later need the next one.
  MutexLock lock(mutex_);
  auto waiters = std::exchange(waiters_, {});
  lock.unlock();

  const TimePoint sent_at = clock_.Now();
  ++sent_;
  const Status status = feed_.CatchUp(options_.timeout);
  time_taken_ = time_taken_.load() + (clock_.Now() - sent_at);

  lock.lock();
  if (status.ok()) {
    passed_at_.store(sent_at, std::memory_order_release);
    if (fault_) LogInfo("the change feed has caught up");
    fault_.reset();
  } else {
    if (!fault_) LogWarning(Cat("all guards are untrusted: ", status.error().message));
    fault_ = status.error().message;
    std::ranges::move(std::exchange(waiters_, {}), std::back_inserter(waiters));
  }
  failing_ = !status.ok();
  lock.unlock();
  for (const auto& waiter : waiters) waiter(status.ok());
}

void FeedFence::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const TimePoint start = clock_.Now();
    Send();
    wanted_.Wait(start + heartbeat_.load() - clock_.Now(), stop);
    std::this_thread::sleep_for(start + options_.interval - clock_.Now());
  }
}

}  // namespace keysieve

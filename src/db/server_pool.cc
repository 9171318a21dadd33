#include "db/server_pool.h"

#include <algorithm>
#include <utility>

namespace keysieve {
namespace {

constexpr Duration kBetweenTries = std::chrono::milliseconds(50);

// A caller that only waits must not keep those behind it from opening a connection.
bool CanOpen(uint64_t ticket) { return ticket % 2 == 1; }

}  // namespace

// Connections are closed without the lock, so each list of them is declared before it.
Result<ServerPool::Owned> ServerPool::Take(const Open& open) {
  std::vector<Owned> dead;
  MutexLock lock(mutex_);
  const TimePoint start = SystemClock().Now();
  const uint64_t ticket = 2 * ++tickets_ + (open ? 1 : 0);
  const uint64_t earlier_failures = failures_;
  line_.push_back(ticket);
  const auto leave_line = [&]() REQUIRES(mutex_) {
    std::erase(line_, ticket);
    if (!line_.empty()) changed_.notify_all();
  };
  for (TimePoint try_at = start;;) {
    const bool is_next = line_.front() == ticket;
    if (Owned connection = is_next ? TakeIdle(dead) : nullptr) {
      leave_line();
      CountBusy();
      return connection;
    }
    const TimePoint now = SystemClock().Now();
    // Once the busy ones have ended, there may be room for a first where there was none for more.
    const bool worth_waiting = busy_ > 0 || (open && only_spare_failed_);
    const bool may_get_one = !idle_.empty() || (worth_waiting && now < start + max_wait_);
    if (!may_get_one && (!open || failures_ != earlier_failures)) {
      leave_line();
      return last_failure_;
    }
    const bool opens_next = open && *std::ranges::find_if(line_, CanOpen) == ticket;
    if (!opens_next || !idle_.empty() || opening_ || now < try_at) {
      changed_.wait_for(lock, kBetweenTries);
      continue;
    }

    const Opening opening = busy_ > 0                          ? Opening::kAnother
                            : std::exchange(lost_last_, false) ? Opening::kReplacement
                                                               : Opening::kFirst;
    opening_ = true;
    leave_line();
    lock.unlock();
    dead.clear();
    Result<Owned> opened = open(opening);
    lock.lock();
    opening_ = false;
    changed_.notify_all();
    if (opened.ok()) {
      shrinking_ = lost_last_ = false;
      CountBusy();
      return opened;
    }
    line_.insert(std::ranges::lower_bound(line_, ticket), ticket);
    ++failures_;
    only_spare_failed_ = opening == Opening::kAnother;
    last_failure_ = opened.error();
    try_at = SystemClock().Now() + kBetweenTries;
  }
}

ServerPool::Owned ServerPool::TakeIdle(std::vector<Owned>& dead) {
  while (!idle_.empty()) {
    Owned connection = std::move(idle_.back().connection);
    idle_.pop_back();
    if (connection->reusable()) return connection;
    dead.push_back(std::move(connection));
  }
  return nullptr;
}

void ServerPool::CountBusy() { overlapped_ |= ++busy_ > 1; }

void ServerPool::GiveBack(Owned connection) {
  Owned closed;
  const MutexLock lock(mutex_);
  const bool is_last = --busy_ == 0 && idle_.empty();
  if (connection->broken() || (shrinking_ && !is_last)) {
    closed = std::move(connection);
    lost_last_ = is_last;
  } else {
    idle_.push_back({std::move(connection), SystemClock().Now()});
  }
  if (!line_.empty()) changed_.notify_all();
}

void ServerPool::CloseIdle() {
  std::deque<Idle> closed;
  const MutexLock lock(mutex_);
  closed.swap(idle_);
}

void ServerPool::CloseIdleSince(TimePoint time) {
  std::vector<Owned> closed;
  const MutexLock lock(mutex_);
  while (!idle_.empty() && idle_.size() + busy_ > 1 && idle_.front().since <= time) {
    closed.push_back(std::move(idle_.front().connection));
    idle_.pop_front();
  }
}

void ServerPool::Shrink() {
  MutexLock lock(mutex_);
  shrinking_ = true;
  lock.unlock();
  CloseIdleSince(TimePoint::max());
}

bool ServerPool::TakeOverlapped() {
  const MutexLock lock(mutex_);
  return std::exchange(overlapped_, busy_ > 1);
}

}  // namespace keysieve

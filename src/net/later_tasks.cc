#include "net/later_tasks.h"

namespace keysieve {

void LaterTasks::Add(Duration delay, std::function<void()> task) {
  using Tick = std::chrono::duration<int64_t, std::ratio<4, 1000>>;
  const auto [entry, added] =
      by_time_.try_emplace(std::chrono::ceil<Tick>(SystemClock().Now() + delay));
  entry->second.push_back(std::move(task));
  if (added && entry == by_time_.begin()) AwaitFirst();
}

void LaterTasks::AwaitFirst() {
  timer_.expires_at(by_time_.begin()->first);
  timer_.async_wait([this](const boost::system::error_code& cancelled) {
    if (cancelled) return;
    while (!by_time_.empty() && by_time_.begin()->first <= SystemClock().Now()) {
      const auto due = by_time_.extract(by_time_.begin());
      for (const auto& task : due.mapped()) task();
    }
    if (!by_time_.empty()) AwaitFirst();
  });
}

}  // namespace keysieve

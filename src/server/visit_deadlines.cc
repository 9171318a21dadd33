#include "server/visit_deadlines.h"

#include <algorithm>

namespace keysieve {
namespace {

constexpr Duration kBetweenLooks = std::chrono::milliseconds(8);

}  // namespace

void VisitDeadlines::Watch(std::shared_ptr<Visit> visit, std::optional<Duration> gateway_timeout) {
  // Usually the one before has been answered, and its memory serves the next.
  if (!waiting_.empty() && waiting_.back().visit->passage()) waiting_.pop_back();
  const Duration limit = gateway_timeout ? *gateway_timeout * 4 / 5 : Duration::max();
  waiting_.push_back({std::move(visit), SystemClock().Now(), limit});
  LookLater();
}

void VisitDeadlines::LookLater() {
  if (std::exchange(will_look_, true)) return;
  peer_.After(kBetweenLooks, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Look();
  });
}

// A reply may have the connection read on, or close. So the visits go last, by a copy.
void VisitDeadlines::Look() {
  will_look_ = false;
  std::erase_if(waiting_, [](const Waiting& each) { return each.visit->passage().has_value(); });
  if (waiting_.empty()) return;
  LookLater();
  const TimePoint now = SystemClock().Now();
  for (const auto& [visit, since, limit] : std::vector(waiting_)) {
    if (now - since >= limit - kBetweenLooks) {
      visit->GiveUp();
    } else {
      visit->HurryIfLate(now - since);
    }
  }
}

}  // namespace keysieve

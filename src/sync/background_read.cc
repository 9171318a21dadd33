#include "sync/background_read.h"

namespace keysieve {

void ReadInBackground(Guard& guard, const View& view, std::span<const Key> keys, Priority priority,
                      const std::function<void(const std::string& id, const FlightResult&)>& done) {
  Flights flights;
  for (const Key& asked : keys) {
    const Flight::Waiter waiter = std::bind_front(done, asked.id);
    Key key;
    if (!view.source->codec().Parse(asked.spelling, key).ok() || key.id != asked.id) {
      waiter({});
    } else if (priority == Priority::kSample) {
      flights.push_back(view.caches->StartUnlisted(key, view.source, priority, waiter));
    } else {
      auto [cached, started] =
          view.caches->JoinOrStart(key, view.source, priority, /*with_nulls=*/true, waiter);
      if (started) flights.push_back(std::move(started));
      if (!cached) continue;
      const bool unservable = cached->outcome == Outcome::kUnavailable;
      waiter({.answer = *cached, .complete = true, .cacheable = true, .unservable = unservable});
    }
  }
  if (!flights.empty()) guard.router().Read(std::move(flights));
}

}  // namespace keysieve

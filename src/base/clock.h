#pragma once

#include <chrono>

// Time, as all code measures it.
namespace keysieve {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

// The time, as an interface, so that tests can move it by hand.
class Clock {
 public:
  virtual ~Clock() = default;
  // Never goes back, also when compared across threads. The promise depends on that.
  virtual TimePoint Now() const = 0;
  // For schedules only.
  virtual WallTime WallNow() const = 0;
};

const Clock& SystemClock();

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

inline int Milliseconds(Duration duration) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

}  // namespace keysieve

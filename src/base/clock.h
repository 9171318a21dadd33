#pragma once

#include <chrono>

// Time, as all code measures it.
namespace keysieve {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

// The system's clock. Tests override it, to move time by hand.
class Clock {
 public:
  virtual ~Clock() = default;
  // Never goes back, also when compared across threads. The promise depends on that.
  virtual TimePoint Now() const { return std::chrono::steady_clock::now(); }
  // For schedules only.
  virtual WallTime WallNow() const { return std::chrono::system_clock::now(); }
};

inline const Clock& SystemClock() {
  static const Clock kClock;
  return kClock;
}

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

inline int Milliseconds(Duration duration) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(duration).count());
}

}  // namespace keysieve

#pragma once

#include <optional>

#include "base/back_off.h"

namespace keysieve {

// Keeps a table whose inserts and deletes outdate its filter again and again from being
// scanned all the time. Its Rebuilder asks when the next such scan may be, and how much to allow
// for.
class ChurnPace {
 public:
  bool Allows(TimePoint now) const { return now >= not_before_; }

  // A scan for churn begins. The filter that it replaces is `age` old, and has seen `deleted` keys
  // go.
  void OnChurn(TimePoint now, Duration age, uint64_t deleted) {
    const bool recurs = began_at_ && now - *began_at_ < kMemory;
    if (!recurs) back_off_.Reset();
    deleted_a_second_ = recurs ? static_cast<double>(deleted) / std::max(Seconds(age), 1.0) : 0;
    began_at_ = now;
  }

  // That scan has ended. Scans for churn take at most a tenth of the time.
  void OnScanned(TimePoint now, Duration took) {
    not_before_ = now + std::max(back_off_.Next(), 9 * took);
  }

  // Room for five minutes of the deletes, of which a fifth outdate the filter.
  uint64_t SpareRows(TimePoint now, uint64_t rows) const {
    if (!began_at_ || now - *began_at_ >= kMemory) return 0;
    return std::min(static_cast<uint64_t>(300 * deleted_a_second_),
                    std::max<uint64_t>(rows, 1'000'000));
  }

 private:
  static constexpr Duration kMemory = std::chrono::minutes(10);

  std::optional<TimePoint> began_at_;
  TimePoint not_before_;
  double deleted_a_second_ = 0;
  BackOff back_off_{std::chrono::seconds(1), std::chrono::minutes(1)};
};

}  // namespace keysieve

#include "db/mysql/connector.h"

#include <algorithm>

namespace keysieve::mysql {

Result<std::unique_ptr<Connection>> Connector::Connect(std::optional<Duration> timeout) {
  using namespace std::chrono_literals;
  std::unique_lock lock(mutex_);
  if (SystemClock().Now() < retry_at_) return last_error_;
  lock.unlock();
  auto connection = Connection::Open(endpoint_, timeout.value_or(endpoint_.timeout));
  lock.lock();
  if (!connection.ok()) {
    last_error_ = connection.error();
    back_off_ = std::clamp<Duration>(2 * back_off_, 25ms, 1s);
    retry_at_ = SystemClock().Now() + back_off_;
    return connection;
  }
  back_off_ = 0s;
  if (const std::string& reached = (*connection)->server().identity; reached != identity_) {
    identity_ = reached;
    if (retired_) *retired_ = true;
    retired_ = std::make_shared<std::atomic<bool>>(false);
  }
  (*connection)->RetireWhen(retired_);
  return connection;
}

}  // namespace keysieve::mysql

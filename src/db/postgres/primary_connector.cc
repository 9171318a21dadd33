#include "db/postgres/primary_connector.h"

#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace keysieve::postgres {
namespace {

constexpr int kLeastLead = 3;
constexpr int kMostLead = 10;
constexpr int kMostStandbysInARow = 16;
constexpr int kMostTries = 64;

}  // namespace

PrimaryConnector::PrimaryConnector(Endpoint endpoint)
    : Pool([this] { return Connect(); }),
      endpoint_(std::move(endpoint)),
      takes_any_server_(endpoint_.allow_replica),
      retired_(std::make_shared<std::atomic<bool>>(false)) {}

void PrimaryConnector::NeedPrimary() {
  const MutexLock lock(mutex_);
  if (takes_any_server_.exchange(false)) RetireAll();
}

void PrimaryConnector::RetireAll() {
  *std::exchange(retired_, std::make_shared<std::atomic<bool>>(false)) = true;
}

Result<std::unique_ptr<Connection>> PrimaryConnector::Reach(Duration timeout, bool replication) {
  MutexLock lock(mutex_);
  if (SystemClock().Now() < retry_at_) return last_error_;
  Error error{Cat("PostgreSQL at ", endpoint_.host, ":", endpoint_.port,
                  " leads to several servers that take writes; point database.url at the primary")};
  for (int tries = 0, standbys = 0; tries < kMostTries; ++tries) {
    lock.unlock();
    auto connection = Connection::Open(endpoint_, timeout, replication);
    lock.lock();
    if (!connection.ok()) {
      error = connection.error();
      break;
    }
    standbys = (*connection)->standby() ? standbys + 1 : 0;
    if (!takes_any_server_ && !Admit(**connection, standbys == kMostStandbysInARow)) continue;
    back_off_.Reset();
    (*connection)->RetireWhen(retired_);
    return connection;
  }
  if (!replication) {  // Which may be refused while reads are not.
    last_error_ = error;
    retry_at_ = SystemClock().Now() + back_off_.Next();
  }
  return error;
}

// Counts the connection's vote, and returns whether it may be used.
bool PrimaryConnector::Admit(const Connection& connection, bool last_resort) {
  if (connection.identity() != server_) {
    if (connection.standby() && !last_resort) return false;
    if (!connection.standby() && lead_ > 0) {
      --lead_;
      met_rival_ = true;
      if (needed_lead_ > 0) needed_lead_ = kMostLead;
      return false;
    }
    server_ = connection.identity();
    lead_ = 0;
    needed_lead_ = connection.standby() ? 0 : std::max(needed_lead_, kLeastLead);
    met_rival_ = false;
    RetireAll();
  }
  if (met_rival_ && !std::exchange(warned_, true)) {
    LogWarning(
        "database.url leads to several servers that take writes, and keysieve misses the rows of "
        "all but one; point it at the primary alone");
  }
  if (!connection.standby()) lead_ = std::min(lead_ + 1, kMostLead);
  if (lead_ >= needed_lead_) needed_lead_ = 0;
  return needed_lead_ == 0;
}

}  // namespace keysieve::postgres

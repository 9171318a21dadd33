#include "db/postgres/stream.h"

#include <algorithm>

#include "base/byte_writer.h"
#include "base/text.h"

namespace keysieve::postgres {

using namespace std::chrono_literals;

Stream::Stream(Connector<Connection>& connector, Slot slot, PgoutputListener& listener)
    : connector_(connector),
      server_(slot.connection->identity()),
      start_(slot.start),
      slot_(std::move(slot)),
      decoder_(listener) {
  progress_.Advance(start_);
}

Connection& Stream::connection() {
  const MutexLock lock(mutex_);
  return *slot_.connection;
}

void Stream::Interrupt() {
  const MutexLock lock(mutex_);
  interrupted_ = true;
  slot_.connection->Interrupt();
}

bool Stream::Covers(const std::set<std::string>& marks) {
  const MutexLock lock(mutex_);
  for (const std::string& mark : marks) {
    if (slot_.published.contains(mark)) return true;
  }
  lacks_table_ = true;
  return false;
}

Status Stream::Report(Connection& connection) const {
  ByteWriter report;  // Written, flushed and applied; no time; a reply, please.
  const uint64_t lsn = position();
  report.Bytes("r").Big(lsn, 8).Big(lsn, 8).Big(lsn, 8).Big(0, 8).Big(1, 1);
  return connection.Send(report.bytes());
}

Error Stream::Read(const std::function<void()>& moved_on) {
  const Duration silence = std::max<Duration>(5 * connector_.endpoint().timeout, 5s);
  Connection* current = &connection();
  TimePoint heard = SystemClock().Now();
  for (TimePoint reported = TimePoint::min();;) {
    const TimePoint now = SystemClock().Now();
    KS_ASSIGN(const bool moved, StepToNextSlot(now, current->bloated()));
    if (moved) {
      current = &connection();
      moved_on();
    }
    const bool awaited = position() < wanted_;
    if (now >= reported + (awaited ? 10ms : 500ms) || moved) {
      reported = now;
      KS_TRY(Report(*current));
    }
    // In steps, since the server drops a client that does not report.
    if (decoder_.ReportHeld()) {
      heard = SystemClock().Now();
      progress_.Advance(position());
      continue;
    }
    KS_ASSIGN(const std::string_view message,
              current->Receive(making_.valid() || awaited ? 10ms : 100ms));
    if (message.empty()) {
      if (SystemClock().Now() - heard > silence)
        return Error{Cat("it was silent for ", Milliseconds(silence), " ms")};
      continue;
    }
    heard = SystemClock().Now();
    const uint64_t before = position();
    KS_TRY(decoder_.Decode(message));
    if (position() != before) progress_.Advance(position());
    // A server that shuts down asks for a report by a keepalive, and waits for it.
    if (message.starts_with('k') && message.ends_with('\1')) reported = TimePoint::min();
  }
}

// Returns whether the stream has moved to another slot. Fails if it has to and cannot, as when the
// server has no slot to spare: the next stream then takes this one's.
Result<bool> Stream::StepToNextSlot(TimePoint now, bool bloated) {
  Status status;
  if (next_) {
    if (decoder_.in_transaction() || position() < next_->start) return false;
    status = MoveTo(*std::exchange(next_, std::nullopt));
    if (status.ok()) {
      decoder_.ForgetOpenTransactions();
      failures_ = 0;
      return true;
    }
  } else if (making_.valid()) {
    if (making_.wait_for(0s) != std::future_status::ready) return false;
    Result<Slot> made = making_.get();
    status = made.status();
    if (made.ok()) {
      next_ = std::move(*made);
      return StepToNextSlot(now, bloated);
    }
  } else if (lacks_table_ ? failures_ == 0 || now >= tried_at_ + 200ms
                          : bloated && now >= shrink_after_) {
    tried_at_ = now;
    if (bloated) shrink_after_ = now + 10s;
    std::packaged_task<Result<Slot>(std::stop_token)> task(
        [this](const std::stop_token& stop) -> Result<Slot> {
          KS_ASSIGN(Slot slot, ConnectForSlot(connector_));
          KS_TRY(MakeSlot(connector_, slot, stop));
          return slot;
        });
    making_ = task.get_future();
    maker_ = std::jthread(std::move(task));
  }
  if (!status.ok() && lacks_table_ && ++failures_ == 3) {
    return Error{"it starts anew for a newly published table, as no second slot could be made: " +
                 status.error().message};
  }
  return false;
}

Status Stream::MoveTo(Slot next) {
  if (next.connection->identity() != server_) return Error{"the address leads to another server"};
  KS_TRY(StartStream(next, position()));
  const MutexLock lock(mutex_);
  if (interrupted_) return Error{"the stream has ended"};
  std::swap(slot_, next);
  lacks_table_ = false;
  return {};
}

}  // namespace keysieve::postgres

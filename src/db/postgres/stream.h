#pragma once

#include <functional>
#include <future>
#include <thread>

#include "db/postgres/pgoutput.h"
#include "db/postgres/slot.h"
#include "db/stream_progress.h"

namespace keysieve::postgres {

// One unbroken run of a server's changes. The feed's thread calls Read(), and any thread the rest.
//
// It moves to a new slot to take in a newly published table, or to free the buffer of a large row.
// No change is lost or repeated by that, so the tables that it had are not affected:
//   1. Another thread makes the new slot, while the old one streams on.
//   2. The old stream passes the new slot's start, and comes to the end of a transaction.
//   3. The new slot starts streaming at that very position, and the old one is closed.
class Stream {
 public:
  // The slot must be streaming from its start.
  Stream(Connector<Connection>& connector, Slot slot, PgoutputListener& listener);

  // Decodes the stream, and tells the server how far it may discard its WAL, until either fails.
  // Calls `moved_on` after each move to a new slot.
  Error Read(const std::function<void()>& moved_on);
  // Makes Read() return.
  void Interrupt();

  // Whether it has all changes of a table that is published with these marks. If not, it moves on.
  bool Covers(const std::set<std::string>& marks);

  // A server that is busy decoding says how far it has got only when asked. This has it asked
  // often, until it is at `position`.
  void Want(uint64_t position) { wanted_ = position; }

  const std::string& server() const { return server_; }
  StreamProgress<uint64_t>& progress() { return progress_; }

 private:
  Connection& connection();
  uint64_t position() const { return std::max(decoder_.position(), start_); }
  Status Report(Connection& connection) const;
  Result<bool> StepToNextSlot(TimePoint now, bool bloated);
  Status MoveTo(Slot next);

  Connector<Connection>& connector_;
  const std::string server_;
  const uint64_t start_;
  StreamProgress<uint64_t> progress_;
  std::atomic<bool> lacks_table_{false};
  std::atomic<uint64_t> wanted_{0};

  Mutex mutex_;
  Slot slot_ GUARDED_BY(mutex_);
  bool interrupted_ GUARDED_BY(mutex_) = false;

  // Of the thread that reads.
  PgoutputDecoder decoder_;
  std::future<Result<Slot>> making_;
  std::optional<Slot> next_;
  TimePoint tried_at_ = TimePoint::min();
  TimePoint shrink_after_ = TimePoint::min();
  int failures_ = 0;
  std::jthread maker_;
};

}  // namespace keysieve::postgres

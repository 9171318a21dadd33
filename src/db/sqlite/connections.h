#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "db/pool.h"
#include "db/sqlite/connection.h"

namespace keysieve::sqlite {

// The connections to one file. Thread-safe.
//
// In WAL mode the last connection to close moves all commits into the file, and deletes the -wal
// file. People count on that when they stop an application and copy its file, or copy over it. So
// these all close whenever commits pause, and a file at rest is read by connections that SQLite
// does not count.
class Connections {
 public:
  using Lease = Pool<Connection>::Lease;

  Connections(const std::string& path, Duration timeout);

  // Do not keep it for long.
  Result<Lease> Take();
  // As by Connection::OpenAtRest(). Null unless the file is at rest.
  Lease TakeAtRest();
  // If the file was at rest, it is so again on return. Someone may have seen that, and be about to
  // copy over it.
  Status Write(const std::function<Status(Connection&)>& write);

 private:
  Result<std::unique_ptr<Connection>> Open();
  void GiveBack();
  void CloseInPauses(const std::stop_token& stop);
  void CloseAll(Duration stay_closed);

  const std::string path_;
  const std::string wal_path_;
  const Duration timeout_;
  Pool<Connection> pool_;
  Pool<Connection> at_rest_;
  std::atomic<bool> any_open_ = false;  // In `pool_`.

  Mutex mutex_;
  std::condition_variable_any changed_;
  size_t taken_ GUARDED_BY(mutex_) = 0;
  bool closing_ GUARDED_BY(mutex_) = false;

  std::jthread closer_;
};

}  // namespace keysieve::sqlite

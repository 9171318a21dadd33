#include "db/sqlite/connections.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/event.h"

namespace keysieve::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPause = 500ms;

std::string WalPathOf(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  return (error ? path : real) + "-wal";
}

}  // namespace

Connections::Connections(const std::string& path, Duration timeout)
    : path_(path),
      wal_path_(WalPathOf(path)),
      timeout_(timeout),
      pool_([this] { return Open(); }),
      at_rest_([this] { return Connection::OpenAtRest(path_); }),
      closer_(std::bind_front(&Connections::CloseInPauses, this)) {}

// The first to read makes the -wal and -shm files, in its own group. An application that shares the
// database by its group could not write to those.
Result<std::unique_ptr<Connection>> Connections::Open() {
  KS_ASSIGN(auto connection, Connection::OpenUnlessEmpty(path_, timeout_));
  struct stat info{};
  if (connection->opened_in_wal_mode() && access(wal_path_.c_str(), F_OK) != 0 &&
      stat(path_.c_str(), &info) == 0) {
    KS_TRY(connection->Integer("PRAGMA schema_version"));
    for (const std::string& made : {wal_path_, wal_path_.substr(0, wal_path_.size() - 3) + "shm"})
      std::ignore = lchown(made.c_str(), static_cast<uid_t>(-1), info.st_gid);
  }
  return connection;
}

Result<Connections::Lease> Connections::Take() {
  MutexLock lock(mutex_);
  while (closing_) changed_.wait(lock);
  ++taken_;
  any_open_ = true;
  lock.unlock();
  Result<Lease> lease = pool_.Take();
  if (!lease.ok()) {
    GiveBack();
    return lease;
  }
  (*lease)->SetTimeout(timeout_);
  auto give_back = [this, to_pool = lease->get_deleter()](Connection* used) {
    to_pool(used);
    GiveBack();
  };
  return Lease(lease->release(), std::move(give_back));
}

Connections::Lease Connections::TakeAtRest() {
  if (!IsEmptyOrMissing(wal_path_)) return nullptr;  // Which saves opening one to find that out.
  Result<Lease> lease = at_rest_.Take();
  return lease.ok() && (*lease)->opened_in_wal_mode() ? std::move(*lease) : nullptr;
}

Status Connections::Write(const std::function<Status(Connection&)>& write) {
  const bool was_at_rest = IsEmptyOrMissing(wal_path_);
  KS_ASSIGN(Lease connection, Take());
  Status written = write(*connection);
  connection.reset();
  if (was_at_rest && !IsEmptyOrMissing(wal_path_)) CloseAll(0ms);
  return written;
}

void Connections::GiveBack() {
  const MutexLock lock(mutex_);
  if (--taken_ == 0 && closing_) changed_.notify_all();
}

// Two nodes would keep each other from being the last. So all on a machine close at the same
// moments, and at some of those they stay closed for long enough to overlap.
void Connections::CloseInPauses(const std::stop_token& stop) {
  Event never;
  FileStamp before;
  while (!stop.stop_requested()) {
    const Duration now = SystemClock().Now().time_since_epoch();
    never.Wait(kPause - now % kPause, stop);
    const Result<FileStamp> wal = FileStamp::Of(WalPathOf(path_));
    if (!wal.ok()) continue;
    const bool paused = std::exchange(before, *wal).changed_at == wal->changed_at;
    if (paused && any_open_) CloseAll(now / kPause % 4 == 0 ? 5ms : 0ms);
  }
}

void Connections::CloseAll(Duration stay_closed) {
  // This takes no lock that others wait for. Closing does, and then has little left to do.
  if (const auto connection = Take(); connection.ok())
    std::ignore = (*connection)->Execute("PRAGMA wal_checkpoint(PASSIVE)");

  MutexLock lock(mutex_);
  closing_ = true;
  const TimePoint deadline = SystemClock().Now() + 20ms;
  while (taken_ > 0 && SystemClock().Now() < deadline) changed_.wait_until(lock, deadline);
  any_open_ = taken_ > 0;
  pool_.CloseIdle();
  std::this_thread::sleep_for(stay_closed);
  closing_ = false;
  changed_.notify_all();
}

}  // namespace keysieve::sqlite

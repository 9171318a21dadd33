#include "db/sqlite/write_alone.h"

#include <sqlite3.h>

#include <algorithm>
#include <atomic>
#include <thread>

namespace keysieve::sqlite {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWait = 32ms;  // For which one attempt holds up new transactions.

Error InUse() {
  return {"another connection keeps a transaction open on the file", Error::Kind::kLocked};
}

bool KeepTrying(Duration wait, const std::function<bool()>& succeeds) {
  const TimePoint deadline = SystemClock().Now() + wait;
  while (!succeeds()) {
    if (SystemClock().Now() >= deadline) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

// In WAL mode each transaction shares one of five locks, and SQLite waits for one that is held
// exclusively, even without a busy timeout. This holds them so, and lets only its own connection
// through. https://www.sqlite.org/walformat.html has the locks and the header of the WAL's index.
class ReadLocks : sqlite3_io_methods {
 public:
  // The connection must have read in WAL mode, and have no transaction.
  explicit ReadLocks(sqlite3_file& file)
      : sqlite3_io_methods(*file.pMethods), file_(file), real_(*file.pMethods) {
    volatile void* header = nullptr;
    if (real_.xShmMap(&file_, 0, 32768, 0, &header) == SQLITE_OK)
      header_ = static_cast<uint32_t*>(const_cast<void*>(header));
    xShmLock = LetThrough;
    file_.pMethods = this;
  }
  ReadLocks(const ReadLocks&) = delete;
  ReadLocks& operator=(const ReadLocks&) = delete;
  ~ReadLocks() {
    file_.pMethods = &real_;
    for (int lock = kFirst; lock < kEnd; ++lock) {
      if (holds(lock)) real_.xShmLock(&file_, lock, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_EXCLUSIVE);
    }
  }

  // A reader that stays is passed over once it has missed a commit. It can
  // no longer write in any case.
  bool Take(Duration wait) {
    if (header_ == nullptr) return false;
    const uint32_t last_frame = Word(kLastFrame);
    const bool all_in_file = Word(kFramesInFile) == last_frame;
    if (KeepTrying(wait, [this] { return TakeFree(); })) return true;
    if (wait < kLongestWait || held_ >> (kFirst + 1) == 0) return false;
    for (int lock = kFirst; lock < kEnd; ++lock) {
      const bool behind = lock == kFirst ? !all_in_file : Mark(lock) < last_frame;
      if (!holds(lock) && !behind) return false;
    }
    return true;
  }

 private:
  // The readers of the first lock use only the database file. Those of each other one use the WAL,
  // at least up to its mark.
  static constexpr int kFirst = 3;
  static constexpr int kEnd = 8;
  // Words of the header.
  static constexpr int kLastFrame = 4;
  static constexpr int kFramesInFile = 24;
  static constexpr int kMarks = 25;

  static int LetThrough(sqlite3_file* file, int first, int count, int flags) {
    const auto& self = *static_cast<const ReadLocks*>(file->pMethods);
    const unsigned wanted = ((1U << count) - 1) << first;
    if ((wanted & self.held_) == 0) return self.real_.xShmLock(file, first, count, flags);
    return (wanted & self.held_) == wanted ? SQLITE_OK : SQLITE_BUSY;
  }

  // A new reader goes for the highest mark, so it waits here instead of keeping another lock busy.
  bool TakeFree() {
    bool all = true;
    for (int lock = kFirst; lock < kEnd; ++lock) {
      constexpr int kExclusively = SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE;
      if (!holds(lock) && real_.xShmLock(&file_, lock, 1, kExclusively) == SQLITE_OK)
        held_ |= 1U << lock;
      if (holds(lock) && lock != kFirst) Mark(lock).store(Word(kLastFrame));
      all &= holds(lock);
    }
    return all;
  }

  bool holds(int lock) const { return (held_ >> lock & 1) != 0; }
  std::atomic_ref<uint32_t> Word(int word) const { return std::atomic_ref(header_[word]); }
  std::atomic_ref<uint32_t> Mark(int lock) const { return Word(kMarks + lock - kFirst); }

  sqlite3_file& file_;
  const sqlite3_io_methods& real_;
  uint32_t* header_ = nullptr;
  unsigned held_ = 0;  // A bit for each lock.
};

Status Attempt(Connection& connection, Duration wait, const std::function<Status()>& body) {
  sqlite3_file& file = connection.file();
  bool wal = false;
  Status status = connection.InTransaction("BEGIN", [&]() -> Status {
    KS_TRY(connection.Integer("PRAGMA schema_version"));  // Which takes the shared lock.
    KS_ASSIGN(const auto journal, connection.Strings("PRAGMA journal_mode"));
    wal = journal.at(0) == "wal";
    if (wal) return {};
    // BEGIN EXCLUSIVE would wait with the reserved lock, which is what fails the others.
    const auto lock = [&] {
      return file.pMethods->xLock(&file, SQLITE_LOCK_EXCLUSIVE) == SQLITE_OK;
    };
    return KeepTrying(wait, lock) ? body() : InUse();
  });
  if (!status.ok() || !wal) return status;
  ReadLocks locks(file);
  return locks.Take(wait) ? connection.InTransaction("BEGIN IMMEDIATE", body) : InUse();
}

}  // namespace

Status WriteAlone(Connection& connection, Duration patience, const std::function<Status()>& body) {
  if (connection.read_only()) return connection.InTransaction("BEGIN", body);  // For its error.
  const TimePoint deadline = SystemClock().Now() + patience;
  for (Duration wait = 2ms;; wait = std::min(4 * wait, kLongestWait)) {
    Status status = Attempt(connection, wait, body);
    if (status.ok() || status.error().kind != Error::Kind::kLocked) return status;
    if (wait == kLongestWait && SystemClock().Now() >= deadline) return status;
    std::this_thread::sleep_for(4 * wait);
  }
}

}  // namespace keysieve::sqlite

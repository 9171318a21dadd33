#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "db/mysql/binlog_stream.h"
#include "db/mysql/client.h"
#include "db/mysql/names.h"
#include "db/mysql/role.h"
#include "db/stream_progress.h"

namespace keysieve::mysql {

inline constexpr const char* kReplicated =
    "the server may have applied writes that its binlog lacks";
inline constexpr const char* kWasReset = "the binlog was reset";

struct Applied {
  BinlogPosition position;
  uint64_t file_time = 0;  // Of that file, once it has outlived its first second.
};

// The feed's two connections to one server: the dump, and one for questions. They end together, so
// that a position asked for on one is always a position in the log that the other reads. The feed's
// thread opens it and reads the dump. After that any thread may ask.
class Link {
 public:
  explicit Link(Client& client) : client_(client) {}

  // Fails unless the server's role is fit.
  Status Open();

  // A fence's question. Fails unless the server is still fit, and its log the same.
  Result<BinlogHead> AskForHead(Duration timeout);
  Result<Rows> Ask(const std::string& sql);

  Connection& dump() const { return *dump_; }
  Names& names() { return *names_; }
  StreamProgress<Applied>& progress() { return progress_; }
  const std::string& unlogged_position() const { return unlogged_position_; }
  // The log lacks changes, for the reason that the link ended.
  bool unresumable() const { return unresumable_; }

 private:
  Error FailWithGap(std::string reason);
  Status Require(const Role& role);
  bool MayMissReset(const BinlogPosition& applied, TimePoint now) const REQUIRES(mutex_);
  std::string StateStatement(bool count_resets) const REQUIRES(mutex_);
  Status CheckState(const Rows& state, bool count_resets) REQUIRES(mutex_);

  Client& client_;
  StreamProgress<Applied> progress_;
  std::atomic<bool> unresumable_ = false;

  // Open() sets these four.
  std::unique_ptr<Connection> dump_;
  std::optional<Names> names_;
  std::string resets_;
  std::string unlogged_position_;

  Mutex mutex_;
  std::unique_ptr<Connection> control_ GUARDED_BY(mutex_);
  std::unique_ptr<RoleReader> role_ GUARDED_BY(mutex_);
  TimePoint head_asked_at_ GUARDED_BY(mutex_);
  TimePoint sources_read_at_ GUARDED_BY(mutex_);
  TimePoint resets_read_at_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::mysql

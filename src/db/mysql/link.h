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

  // A fence's question, as asked after `since`. Empty if there is no answer by `until`: the
  // question then stays open for the next call. It fails, and ends the link, unless the server is
  // still fit and its log the same. A link that is not direct waits for `timeout`, and then fails.
  Result<std::optional<BinlogHead>> AskForHead(TimePoint since, TimePoint until, Duration timeout);
  // The server is known to be at work, so the open question may take longer.
  void ExcuseSilence() { excused_at_ = SystemClock().Now(); }
  // Checks the same over another connection, which must lead to the same server.
  Status CheckOver(Connection& other) const;
  // Not through a proxy, nor to a Galera node.
  bool is_direct() const { return !in_galera_ && !dump_->home()->behind_proxy; }
  Result<Rows> Ask(const std::string& sql);

  Connection& dump() const { return *dump_; }
  Names& names() { return *names_; }
  StreamProgress<Applied>& progress() { return progress_; }
  const std::string& unlogged_position() const { return unlogged_position_; }
  // The log lacks changes, for the reason that the link ended.
  bool unresumable() const { return unresumable_; }

 private:
  struct Question {
    TimePoint asked_at;
    BinlogPosition applied;
    bool count_resets = false;
    bool asks_state = false;
    Rows position;
    Rows state;
    std::vector<Connection::Step> steps;
  };

  Status Pose(Duration timeout) REQUIRES(mutex_);
  Status AwaitAnswer(Duration wait) REQUIRES(mutex_);
  Status TakeAnswer(const Status& read) REQUIRES(mutex_);
  Status EndOn(Status status);
  Error FailWithGap(std::string reason);
  Status Require(const Role& role);
  bool MayMissReset(const BinlogPosition& applied, TimePoint answered) const REQUIRES(mutex_);
  std::string StateStatement(bool count_resets) const REQUIRES(mutex_);
  Status CheckState(const Rows& state, bool count_resets) REQUIRES(mutex_);

  Client& client_;
  StreamProgress<Applied> progress_;
  std::atomic<bool> unresumable_ = false;

  std::atomic<TimePoint> excused_at_ = TimePoint::min();

  // Open() sets these five.
  bool in_galera_ = false;
  std::unique_ptr<Connection> dump_;
  std::optional<Names> names_;
  std::string resets_;
  std::string unlogged_position_;

  Mutex mutex_;
  std::unique_ptr<Connection> control_ GUARDED_BY(mutex_);
  std::unique_ptr<RoleReader> role_ GUARDED_BY(mutex_);
  std::optional<Question> question_ GUARDED_BY(mutex_);  // While it is open.
  BinlogHead answer_ GUARDED_BY(mutex_);
  TimePoint answer_asked_at_ GUARDED_BY(mutex_) = TimePoint::min();
  TimePoint head_asked_at_ GUARDED_BY(mutex_);
  TimePoint sources_read_at_ GUARDED_BY(mutex_);
  TimePoint resets_read_at_ GUARDED_BY(mutex_);
};

}  // namespace keysieve::mysql

#include "db/mysql/binlog_feed.h"

#include <mysqld_error.h>

#include <condition_variable>
#include <thread>

#include "base/event.h"
#include "base/hash.h"
#include "base/text.h"
#include "db/mysql/binlog_replay.h"
#include "db/mysql/binlog_stream.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr const char* kReplicated = "the server has applied writes that its binlog lacks";
constexpr const char* kWasReset = "the binlog was reset";

// Two connections to one server. They end together, so that a position asked for on one is always
// a position in the log that the other reads.
struct Link {
  Error Void(std::string reason) {
    unresumable = true;
    return Error{std::move(reason)};
  }

  std::unique_ptr<Connection> dump;  // Read by the feed's thread.

  std::mutex control_mutex;  // Guards the next five.
  std::unique_ptr<Connection> control;
  TimePoint role_checked_at;
  TimePoint head_asked_at;
  std::string resets;
  std::string unlogged_position;

  // Guarded by the feed's mutex.
  BinlogPosition applied;
  uint64_t file_time = 0;  // Of that file, once it has outlived its first second.
  std::optional<Error> ended;

  std::atomic<bool> unresumable = false;  // The log lacks changes, for the reason in `ended`.
};

class BinlogFeed final : public ChangeFeed {
 public:
  explicit BinlogFeed(Client& client)
      : client_(client),
        endpoint_(client.connector.endpoint()),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // The feed is brought up to date before the schema is read, so that all events from there on
  // have that schema, or come after an event that is a loss.
  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(const TableName name, client_.NameOf(spec.table));
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, endpoint_.timeout, [this] { return link_ != nullptr; });
    lock.unlock();
    KS_ASSIGN(const Head head, CatchUpWithin(5 * endpoint_.timeout));
    if (!head.binlog.Logs(name.schema)) {
      return Error{
          Cat("binlog-do-db or binlog-ignore-db keeps ", name.schema, " out of the binlog")};
    }
    followers_.Expect(sink, name);
    KS_ASSIGN(Table table, client_.Describe(spec));
    if (!table.unfollowable.empty()) return Error{table.unfollowable};
    followers_.Begin(
        sink, {name, head.link->dump->server().names_ignore_case, table.key, table.ancestors});
    return NewSource(client_, std::move(table));
  }

  void Unfollow(ChangeSink& sink) override { followers_.Remove(sink); }
  Status CatchUp(Duration timeout) override { return CatchUpWithin(timeout).status(); }

  Result<std::string> Bookmark() override {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 3s, [this] { return !link_ || link_->file_time != 0; });
    lock.unlock();
    KS_ASSIGN(const Head head, CatchUpWithin(endpoint_.timeout));
    lock.lock();
    const Link& link = *head.link;
    if (link.file_time == 0 || link.applied.file != head.binlog.position.file) {
      return Error{"the binlog's current file is too new to be told from another"};
    }
    return BinlogBookmark{link.dump->server().identity, head.binlog.position, link.file_time,
                          link.unlogged_position}
        .Encode();
  }

  Status Replay(const TableSpec& spec, const std::string& bookmark, ChangeSink& sink,
                const std::stop_token& stop) override {
    return ReplayBinlog(client_, spec, bookmark, sink, stop);
  }

 private:
  struct Head {
    BinlogHead binlog;
    std::shared_ptr<const Link> link;
  };

  Result<Head> CatchUpWithin(Duration timeout) {
    const TimePoint deadline = SystemClock().Now() + timeout;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Link> link = link_;
    if (!link) return down_;
    const BinlogPosition applied_before = link->applied;
    lock.unlock();
    Result<BinlogHead> head = AskForHead(*link, std::min(timeout, endpoint_.timeout));
    lock.lock();
    if (head.ok() && head->position < applied_before) head = link->Void(kWasReset);
    if (!head.ok()) {
      if (!link->ended) link->ended = head.error();
      link->dump->Interrupt();
    } else if (!changed_.wait_until(lock, deadline, [&] {
                 return link->ended || !(link->applied < head->position);
               })) {
      return Error{Cat("the binlog feed is more than ", Milliseconds(timeout), " ms behind")};
    }
    if (link->ended) return *link->ended;
    return Head{*head, link};
  }

  Result<BinlogHead> AskForHead(Link& link, Duration timeout) {
    const std::lock_guard lock(link.control_mutex);
    if (!link.control->reusable()) {
      return Error{"the server closed the connection, or the address now leads to another server"};
    }
    // A switchover makes the old primary read-only, and may leave its connections open.
    if (const TimePoint now = SystemClock().Now(); now - link.role_checked_at > 50ms) {
      KS_ASSIGN(const Role role, ReadRole(*link.control, endpoint_, timeout));
      client_.demoted = role.behind;
      if (!role.unfit.empty()) return link.Void(role.unfit);
      if (role.unlogged_position != link.unlogged_position) return link.Void(kReplicated);
      link.role_checked_at = now;
    }
    const TimePoint asked_before = std::exchange(link.head_asked_at, SystemClock().Now());
    KS_ASSIGN(BinlogHead head, ReadHead(*link.control, timeout));
    // A reset shows as a position that goes back, unless the new log has grown to the old one's
    // length since the last question. No server logs more than a byte a nanosecond.
    if (head.position.file.ends_with(".000001") &&
        Duration(head.position.offset) < SystemClock().Now() - asked_before) {
      KS_ASSIGN(const std::string resets, CountResets(*link.control, timeout));
      if (resets != link.resets) return link.Void(kWasReset);
    }
    return head;
  }

  void Run(const std::stop_token& stop) {
    Event never;
    for (Duration pause = 0s; !stop.stop_requested(); never.Wait(pause, stop)) {
      const TimePoint start = SystemClock().Now();
      const auto link = std::make_shared<Link>();
      const Error error = ReadUntilFailure(link, stop).error();

      std::unique_lock lock(mutex_);
      if (!link->ended) link->ended = Error{Cat("the binlog feed is down: ", error.message)};
      down_ = *link->ended;
      link_ = nullptr;
      changed_.notify_all();
      lock.unlock();
      if (link->unresumable) Forget(link->ended->message);
      pause = SystemClock().Now() - start > 1s ? 10ms : std::clamp<Duration>(2 * pause, 10ms, 1s);
    }
  }

  Status ReadUntilFailure(const std::shared_ptr<Link>& link, const std::stop_token& stop) {
    KS_ASSIGN(link->control, client_.connector.Connect());
    KS_ASSIGN(link->dump, client_.connector.Connect());
    const std::stop_callback interrupt(stop, [&link] { link->dump->Interrupt(); });
    KS_ASSIGN(link->resets, CountResets(*link->control));
    KS_TRY(ChooseStart(*link));
    KS_ASSIGN(const auto clock, link->control->SelectOne("SELECT UNIX_TIMESTAMP()"));
    const TimePoint connected_at = SystemClock().Now();
    const uint64_t server_time = ParseNumber<uint64_t>(clock[0]).value_or(0);

    // The connection's read timeout is the heartbeat's deadline.
    auto event = OpenDump(*link->dump, decoder_->position(), endpoint_.timeout / 4);
    for (; event.ok(); event = link->dump->ReadEvent()) {
      if (const Status decoded = decoder_->Decode(*event); !decoded.ok()) {
        Forget(decoded.error().message);
        return decoded;
      }
      if (decoder_->resuming() || decoder_->file_time() == 0) continue;
      last_seen_ = server_time + (SystemClock().Now() - connected_at) / 1s;
      const uint64_t file_time = last_seen_ > decoder_->file_time() ? decoder_->file_time() : 0;
      if (file_time != 0) {
        const BinlogPosition& at = decoder_->position();
        followers_.OnPosition({Hash(at.file, Hash(identity_, file_time)), at.offset});
      }
      const std::lock_guard lock(mutex_);
      link->applied = decoder_->position();
      link->file_time = file_time;
      link_ = link;
      changed_.notify_all();
    }
    if (link->dump->last_error() == ER_MASTER_FATAL_ERROR_READING_BINLOG) {
      Forget(Cat("the binlog was purged or reset (", event.error().message, ")"));
    }
    return event.status();
  }

  // Resumes where the last dump stopped, if the log can be proved to be the same. That takes the
  // same server and the same time of the file's making, which the decoder checks. The time is in
  // seconds, so it proves nothing unless the file was seen to outlive its first second.
  Status ChooseStart(Link& link) {
    const std::string& identity = link.dump->server().identity;
    if (identity != link.control->server().identity)
      return Error{"the address leads to several servers"};
    KS_ASSIGN(const Role role, ReadRole(*link.control, endpoint_));
    client_.demoted = role.behind;
    if (!role.unfit.empty()) return link.Void(role.unfit);
    link.unlogged_position = role.unlogged_position;
    if (decoder_ && identity != identity_) Forget("the address now leads to another server");
    if (decoder_ && (decoder_->file_time() == 0 || last_seen_ <= decoder_->file_time() ||
                     decoder_->position().offset > UINT32_MAX)) {
      Forget("the binlog feed broke where it cannot be resumed");
    }
    if (decoder_ && role.unlogged_position != unlogged_position_) Forget(kReplicated);
    identity_ = identity;
    unlogged_position_ = role.unlogged_position;
    if (decoder_) {
      decoder_->ExpectResume(decoder_->file_time());
      return {};
    }
    KS_ASSIGN(const BinlogHead head, ReadHead(*link.control));
    // Again, for those who began to follow since Forget().
    followers_.OnGap(forgotten_);
    decoder_.emplace(head.position, followers_);
    return {};
  }

  void Forget(const std::string& reason) {
    followers_.OnGap(reason);
    forgotten_ = reason;
    decoder_.reset();
  }

  Client& client_;
  const Endpoint& endpoint_;
  Followers followers_;

  // Of the feed's thread.
  std::optional<BinlogDecoder> decoder_;
  std::string identity_;
  std::string unlogged_position_;
  std::string forgotten_;
  uint64_t last_seen_ = 0;  // When the last event came, in seconds by the server's clock.

  std::mutex mutex_;  // Guards the next three.
  std::condition_variable changed_;
  std::shared_ptr<Link> link_;  // Null while the feed is down.
  Error down_{"the binlog feed has not connected yet"};

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewBinlogFeed(Client& client) {
  return std::make_unique<BinlogFeed>(client);
}

}  // namespace keysieve::mysql

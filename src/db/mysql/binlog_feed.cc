#include <mysqld_error.h>

#include <condition_variable>
#include <thread>

#include "base/byte_writer.h"
#include "base/event.h"
#include "base/hash.h"
#include "base/text.h"
#include "db/mysql/binlog_stream.h"
#include "db/mysql/client.h"
#include "db/stream_progress.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr const char* kReplicated = "the server has applied writes that its binlog lacks";
constexpr const char* kWasReset = "the binlog was reset";

struct Applied {
  BinlogPosition position;
  uint64_t file_time = 0;  // Of that file, once it has outlived its first second.
};

// A place between two transactions, with what proves a binlog to be the same one. From there, a
// snapshot is brought up to date after a restart.
struct BinlogBookmark {
  std::string Encode() const {
    ByteWriter out;
    out.Sized(server).Sized(position.file).Little(position.offset).Little(file_time);
    return out.Sized(unlogged_position).bytes();
  }

  static BinlogBookmark Decode(std::string_view bytes) {
    ByteReader fields(bytes);
    return {.server = std::string(fields.Sized()),
            .position = {std::string(fields.Sized()), fields.Little(8)},
            .file_time = fields.Little(8),
            .unlogged_position = std::string(fields.Sized())};
  }

  std::string server;
  BinlogPosition position;
  uint64_t file_time = 0;  // The file must have been seen to outlive this second.
  std::string unlogged_position;
};

// Two connections to one server. They end together, so that a position asked for on one is always
// a position in the log that the other reads.
struct Link {
  Error FailWithGap(std::string reason) {
    unresumable = true;
    return Error{std::move(reason)};
  }

  // These three are set before other threads see the link.
  std::unique_ptr<Connection> dump;  // Read by the feed's thread.
  std::string resets;
  std::string unlogged_position;

  Mutex control_mutex;
  std::unique_ptr<Connection> control GUARDED_BY(control_mutex);
  TimePoint role_checked_at GUARDED_BY(control_mutex);
  TimePoint head_asked_at GUARDED_BY(control_mutex);

  StreamProgress<Applied> progress;
  std::atomic<bool> unresumable = false;  // The log lacks changes, for the reason that it ended.
};

class BinlogFeed final : public ChangeFeed {
 public:
  explicit BinlogFeed(Client& client)
      : client_(client),
        endpoint_(client.endpoint()),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  // An ALTER can race with this. The order makes every later event either have the schema that was
  // read, or come after a gap:
  //   1. Catch up, so that no event from an older schema is still to come.
  //   2. Expect the table, so that an ALTER from here on is a gap.
  //   3. Read the schema, and begin unless there has been a gap.
  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(const TableName name, client_.NameOf(spec.table));
    MutexLock lock(mutex_);
    changed_.wait_for(lock, endpoint_.timeout,
                      [this]() REQUIRES(mutex_) { return link_ != nullptr; });
    lock.unlock();
    KS_ASSIGN(const Head head, CatchUpWithin(5 * endpoint_.timeout));
    if (!head.binlog.Logs(name.schema)) {
      return Error{
          Cat("binlog-do-db or binlog-ignore-db keeps ", name.schema, " out of the binlog")};
    }
    dispatcher_.Expect(sink, name);
    KS_ASSIGN(const Table table, client_.Describe(spec));
    if (!table.unfollowable.empty()) return Error{table.unfollowable};
    dispatcher_.Begin(sink, {name, head.link->dump->server().names_ignore_case, table.key_column,
                             table.ancestors});
    return client_.NewSource(table);
  }

  void Unfollow(ChangeSink& sink) override { dispatcher_.Remove(sink); }
  Status CatchUp(Duration timeout) override { return CatchUpWithin(timeout).status(); }

  Result<std::string> Bookmark() override {
    KS_ASSIGN(const auto current, CurrentLink());
    current->progress.Await(SystemClock().Now() + 3s,
                            [](const Applied& applied) { return applied.file_time != 0; });
    KS_ASSIGN(const Head head, CatchUpWithin(endpoint_.timeout));
    const Link& link = *head.link;
    const Applied applied = link.progress.applied();
    if (applied.file_time == 0 || applied.position.file != head.binlog.position.file) {
      return Error{"the binlog's current file is too new to be told from another"};
    }
    return BinlogBookmark{link.dump->identity(), head.binlog.position, applied.file_time,
                          link.unlogged_position}
        .Encode();
  }

  // Over a dump of its own.
  Status Replay(const TableSpec& spec, const std::string& bookmark, ChangeSink& sink,
                const std::stop_token& stop) override {
    const BinlogBookmark from = BinlogBookmark::Decode(bookmark);
    KS_ASSIGN(const Table table, client_.Describe(spec));
    KS_ASSIGN(const auto connection, client_.Connect());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    if (connection->identity() != from.server) return Error{"it is of another server"};
    KS_ASSIGN(const Role role, ReadRole(*connection, endpoint_));
    if (role.could_hide_writes) {
      return Error{"with log_replica_updates off, the server may have applied writes unseen"};
    }
    if (role.unlogged_position != from.unlogged_position) return Error{kReplicated};
    KS_ASSIGN(const BinlogHead head, ReadHead(*connection));
    if (head.position < from.position) return Error{kWasReset};
    if (from.position.offset > UINT32_MAX) return Error{"no dump can start past 4 GiB of a file"};

    Dispatcher dispatcher;
    dispatcher.Expect(sink, table.name);
    dispatcher.Begin(sink, {table.name, connection->server().names_ignore_case, table.key_column});
    BinlogDecoder decoder(from.position, dispatcher);
    decoder.ExpectResume(from.file_time);
    auto event = OpenDump(*connection, from.position, endpoint_.timeout / 4);
    for (; event.ok(); event = connection->ReadEvent()) {
      KS_TRY(decoder.Decode(*event));
      const bool in_a_known_file = !decoder.resuming() && decoder.file_time() != 0;
      if (dispatcher.empty() || (in_a_known_file && !(decoder.position() < head.position)))
        return {};
    }
    return Error{Cat("the binlog cannot be read from there (", event.error().message, ")")};
  }

 private:
  struct Head {
    BinlogHead binlog;
    std::shared_ptr<const Link> link;
  };

  Result<std::shared_ptr<Link>> CurrentLink() {
    const MutexLock lock(mutex_);
    if (!link_) return down_;
    return link_;
  }

  Result<Head> CatchUpWithin(Duration timeout) {
    const TimePoint deadline = SystemClock().Now() + timeout;
    KS_ASSIGN(const auto link, CurrentLink());
    const BinlogPosition applied_before = link->progress.applied().position;
    Result<BinlogHead> head = AskForHead(*link, std::min(timeout, endpoint_.timeout));
    if (head.ok() && head->position < applied_before) head = link->FailWithGap(kWasReset);
    const auto reached = [&](const Applied& now) { return !(now.position < head->position); };
    if (!head.ok()) {
      link->progress.End(head.error());
      link->dump->Interrupt();
    } else if (!link->progress.Await(deadline, reached)) {
      return Error{Cat("the binlog feed is more than ", Milliseconds(timeout), " ms behind")};
    }
    KS_TRY(link->progress.status());
    return Head{*head, link};
  }

  Result<BinlogHead> AskForHead(Link& link, Duration timeout) {
    const MutexLock lock(link.control_mutex);
    if (!link.control->reusable()) {
      return Error{"the server closed the connection, or the address now leads to another server"};
    }
    // A switchover makes the old primary read-only, and may leave its connections open.
    if (const TimePoint now = SystemClock().Now(); now - link.role_checked_at > 50ms) {
      KS_ASSIGN(const Role role, ReadRole(*link.control, endpoint_, timeout));
      client_.demoted = role.behind;
      if (!role.unfit.empty()) return link.FailWithGap(role.unfit);
      if (role.unlogged_position != link.unlogged_position) return link.FailWithGap(kReplicated);
      link.role_checked_at = now;
    }
    const TimePoint asked_before = std::exchange(link.head_asked_at, SystemClock().Now());
    KS_ASSIGN(BinlogHead head, ReadHead(*link.control, timeout));
    // A reset shows as a position that goes back, unless the new log has grown to the old one's
    // length since the last question. No server logs more than a byte a nanosecond.
    if (head.position.file.ends_with(".000001") &&
        Duration(head.position.offset) < SystemClock().Now() - asked_before) {
      KS_ASSIGN(const std::string resets, CountResets(*link.control, timeout));
      if (resets != link.resets) return link.FailWithGap(kWasReset);
    }
    return head;
  }

  void Run(const std::stop_token& stop) {
    Event never;
    for (BackOff pause(10ms, 1s); !stop.stop_requested(); never.Wait(pause.Next(), stop)) {
      const TimePoint start = SystemClock().Now();
      const auto link = std::make_shared<Link>();
      const Error error = ReadUntilFailure(link, stop).error();
      link->progress.End(Error{Cat("the binlog feed is down: ", error.message)});
      const Error why = link->progress.status().error();

      MutexLock lock(mutex_);
      down_ = why;
      link_ = nullptr;
      lock.unlock();
      if (link->unresumable) StartOver(why.message);
      if (SystemClock().Now() - start > 1s) pause.Reset();
    }
  }

  Status ReadUntilFailure(const std::shared_ptr<Link>& link, const std::stop_token& stop) {
    MutexLock control_lock(link->control_mutex);
    KS_ASSIGN(link->control, client_.Connect());
    KS_ASSIGN(link->dump, client_.Connect());
    const std::stop_callback interrupt(stop, [&link] { link->dump->Interrupt(); });
    KS_ASSIGN(link->resets, CountResets(*link->control));
    KS_TRY(ChooseStart(*link));
    KS_ASSIGN(const auto clock, link->control->SelectOne("SELECT UNIX_TIMESTAMP()"));
    control_lock.unlock();
    const TimePoint connected_at = SystemClock().Now();
    const uint64_t server_time = ParseNumber<uint64_t>(clock[0]).value_or(0);

    // The connection's read timeout is the heartbeat's deadline.
    auto event = OpenDump(*link->dump, decoder_->position(), endpoint_.timeout / 4);
    for (bool published = false; event.ok(); event = link->dump->ReadEvent()) {
      if (const Status decoded = decoder_->Decode(*event); !decoded.ok()) {
        StartOver(decoded.error().message);
        return decoded;
      }
      if (decoder_->resuming() || decoder_->file_time() == 0) continue;
      last_seen_ = server_time + (SystemClock().Now() - connected_at) / 1s;
      const uint64_t file_time = last_seen_ > decoder_->file_time() ? decoder_->file_time() : 0;
      if (file_time != 0) {
        const BinlogPosition& at = decoder_->position();
        dispatcher_.OnPosition({Hash(at.file, Hash(identity_, file_time)), at.offset});
      }
      link->progress.Advance({decoder_->position(), file_time});
      if (std::exchange(published, true)) continue;
      const MutexLock lock(mutex_);
      link_ = link;
      changed_.notify_all();
    }
    if (link->dump->last_error() == ER_MASTER_FATAL_ERROR_READING_BINLOG) {
      StartOver(Cat("the binlog was purged or reset (", event.error().message, ")"));
    }
    return event.status();
  }

  // Resumes where the last dump stopped, if the log can be proved to be the same. That takes the
  // same server and the same time of the file's making, which the decoder checks. The time is in
  // seconds, so it proves nothing unless the file was seen to outlive its first second.
  Status ChooseStart(Link& link) REQUIRES(link.control_mutex) {
    const std::string& identity = link.dump->identity();
    if (identity != link.control->identity()) return Error{"the address leads to several servers"};
    KS_ASSIGN(const Role role, ReadRole(*link.control, endpoint_));
    client_.demoted = role.behind;
    if (!role.unfit.empty()) return link.FailWithGap(role.unfit);
    link.unlogged_position = role.unlogged_position;
    if (decoder_ && identity != identity_) StartOver("the address now leads to another server");
    if (decoder_ && (decoder_->file_time() == 0 || last_seen_ <= decoder_->file_time() ||
                     decoder_->position().offset > UINT32_MAX)) {
      StartOver("the binlog feed broke where it cannot be resumed");
    }
    if (decoder_ && role.unlogged_position != unlogged_position_) StartOver(kReplicated);
    identity_ = identity;
    unlogged_position_ = role.unlogged_position;
    if (decoder_) {
      decoder_->ExpectResume(decoder_->file_time());
      return {};
    }
    KS_ASSIGN(const BinlogHead head, ReadHead(*link.control));
    // Again, for those who began to follow since StartOver().
    dispatcher_.OnGap(last_gap_);
    decoder_.emplace(head.position, dispatcher_);
    return {};
  }

  // The next dump starts at the end of the log, and not where this one stopped.
  void StartOver(const std::string& reason) {
    dispatcher_.OnGap(reason);
    last_gap_ = reason;
    decoder_.reset();
  }

  Client& client_;
  const Endpoint& endpoint_;
  Dispatcher dispatcher_;

  // Of the feed's thread.
  std::optional<BinlogDecoder> decoder_;
  std::string identity_;
  std::string unlogged_position_;
  std::string last_gap_;
  uint64_t last_seen_ = 0;  // When the last event came, in seconds by the server's clock.

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<Link> link_ GUARDED_BY(mutex_);  // Null while the feed is down.
  Error down_ GUARDED_BY(mutex_){"the binlog feed has not connected yet"};

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> Client::NewFeed() { return std::make_unique<BinlogFeed>(*this); }

}  // namespace keysieve::mysql

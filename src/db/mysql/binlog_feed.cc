#include <mysqld_error.h>

#include <array>
#include <condition_variable>
#include <thread>

#include "base/byte_writer.h"
#include "base/event.h"
#include "base/hash.h"
#include "base/text.h"
#include "db/mysql/binlog_probe.h"
#include "db/mysql/stamp_watch.h"
#include "db/mysql/table_list.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

// Within a transaction, the feed tells its position only this often.
constexpr size_t kMostUntoldBytes = 64 << 10;

// A place between two transactions, with what proves a binlog to be the same one. From there, a
// snapshot is brought up to date after a restart.
struct BinlogBookmark {
  std::string Encode() const {
    ByteWriter out;
    out.Sized(server).Sized(position.file).Little(position.offset).Little(file_time);
    return out.Sized(unlogged_position).Little(bounds.created).Little(bounds.updated).bytes();
  }

  static BinlogBookmark Decode(std::string_view bytes) {
    ByteReader fields(bytes);
    return {.server = std::string(fields.Sized()),
            .position = {std::string(fields.Sized()), fields.Little(8)},
            .file_time = fields.Little(8),
            .unlogged_position = std::string(fields.Sized()),
            .bounds = fields.empty() ? StampWatch::Bounds{UINT64_MAX, UINT64_MAX}
                                     : StampWatch::Bounds{fields.Little(8), fields.Little(8)}};
  }

  std::string server;
  BinlogPosition position;
  uint64_t file_time = 0;  // The file must have been seen to outlive this second.
  std::string unlogged_position;
  StampWatch::Bounds bounds;  // A bookmark may end before these.
};

// After a replay, for the tables that were restored while keysieve was stopped.
void ReportHiddenWrites(const std::map<TableName, TableStamp>& stamps,
                        const StampWatch::Bounds& bounds, Dispatcher& replayed) {
  for (const auto& [name, stamp] : stamps) {
    if (stamp.created > bounds.created ||
        (stamp.updated > bounds.updated && !replayed.hidden_writes().WasWritten(name)))
      replayed.ReportGapOf(
          name, name.ToString() + " seems to have been written without the binlog since then");
  }
}

class BinlogFeed final : public ChangeFeed {
 public:
  explicit BinlogFeed(Client& client)
      : client_(client),
        endpoint_(client.endpoint()),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(auto sources, FollowEach(std::array{Follower{spec, &sink}}));
    return std::move(sources[0]);
  }

  std::vector<std::shared_ptr<Source>> FollowMany(std::span<const Follower> followers) override {
    std::vector<std::shared_ptr<Source>> sources;
    const auto each = FollowEach(followers);
    for (size_t i = 0; each.ok() && i < each->size(); ++i)
      sources.push_back((*each)[i].ok() ? *(*each)[i] : nullptr);
    return sources;
  }

  void Unfollow(ChangeSink& sink) override { dispatcher_.Remove(sink); }

  // A new watcher does not hear of what has been logged already, so that must be visible first.
  Result<std::vector<std::string>> WatchTables(std::span<const std::string> patterns,
                                               std::span<const std::string> named,
                                               TableWatcher& watcher) override {
    KS_ASSIGN(const Head head, CatchUpPatiently());
    KS_ASSIGN(const auto parsed, ParsePatterns(client_, head.link->names(), patterns));
    KS_ASSIGN(const auto connection, client_.Take());
    KS_TRY(RequireLogged(*connection, head.binlog, parsed));
    const bool is_new = !dispatcher_.HasWatcher(watcher);
    dispatcher_.AddWatcher(watcher, parsed);
    if (const Status visible = is_new ? AwaitLoggedCommits(*connection) : Status(); !visible.ok()) {
      dispatcher_.Remove(watcher);
      watcher.OnGap(visible.error().message);
    }
    if (!client_.IsFollowed(*connection)) return Error{"the server has just changed"};
    return ListTables(*connection, parsed, named);
  }

  Status CatchUp(Duration timeout) override {
    const TimePoint began = SystemClock().Now();
    KS_ASSIGN(const auto link, CurrentLink());
    std::optional<BinlogHead> head;
    TimePoint until = began + timeout / (probe_.StallGoesOn(*link) ? 25 : 2);
    for (;; until = SystemClock().Now() + 4ms) {
      KS_ASSIGN(const bool reached, AwaitHead(*link, began, until, timeout, head));
      if (reached || probe_.Vouches(link, began)) return link->progress().status();
      if (until >= began + timeout) return Late(head, timeout);
    }
  }

  Result<std::string> Bookmark() override {
    KS_ASSIGN(const auto current, CurrentLink());
    current->progress().Await(SystemClock().Now() + 3s,
                              [](const Applied& applied) { return applied.file_time != 0; });
    KS_ASSIGN(const Head head, CatchUpWithin(endpoint_.timeout));
    KS_ASSIGN(const StampWatch::Bounds bounds, stamps_.bounds());
    Link& link = *head.link;
    const Applied applied = link.progress().applied();
    if (applied.file_time == 0 || applied.position.file != head.binlog.position.file) {
      return Error{"the binlog's current file is too new to be told from another"};
    }
    return BinlogBookmark{link.dump().identity(), head.binlog.position, applied.file_time,
                          link.unlogged_position(), bounds}
        .Encode();
  }

  // Over a dump of its own.
  Status Replay(std::span<const Follower> followers, const std::string& bookmark,
                const std::stop_token& stop) override {
    const BinlogBookmark from = BinlogBookmark::Decode(bookmark);
    Dispatcher dispatcher(std::bind_front(&BinlogFeed::Fold, this));
    std::map<TableName, TableStamp> stamps;
    for (const auto& [spec, sink] : followers) {
      if (stop.stop_requested()) return Error{"stopped"};
      KS_ASSIGN(const Table table, client_.Describe(spec));
      KS_ASSIGN(const auto link, CurrentLink());
      KS_ASSIGN(const TableName name, link->names().Fold(table.name));
      dispatcher.Expect(*sink, name);
      dispatcher.Begin(*sink, {name, table.logged_key});
      dispatcher.hidden_writes().Begin(name, table.stamp, SystemClock().Now());
      stamps[name] = table.stamp;
    }

    KS_ASSIGN(const auto connection, client_.Connect());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    if (connection->identity() != from.server) return Error{"it is of another server"};
    KS_ASSIGN(const RoleReader reader, RoleReader::For(*connection, endpoint_));
    KS_ASSIGN(const Role role, reader.Read());
    if (!reader.logs_replicated() && !connection->server().mariadb) {
      return Error{"with log_replica_updates off, the server may have applied writes unseen"};
    }
    if (role.unlogged_position != from.unlogged_position) return Error{kReplicated};
    KS_ASSIGN(const BinlogHead head, ReadHead(*connection));
    if (head.position < from.position) return Error{kWasReset};
    if (from.position.offset > UINT32_MAX) return Error{"no dump can start past 4 GiB of a file"};

    BinlogDecoder decoder(from.position, dispatcher);
    decoder.ExpectResume(from.file_time);
    auto event = OpenDump(*connection, from.position, endpoint_.timeout / 4);
    for (; event.ok(); event = connection->ReadEvent()) {
      KS_TRY(decoder.Decode(*event));
      const bool in_a_known_file = !decoder.resuming() && decoder.file_time() != 0;
      if (dispatcher.empty() || (in_a_known_file && !(decoder.position() < head.position))) {
        ReportHiddenWrites(stamps, from.bounds, dispatcher);
        return {};
      }
    }
    return Error{Cat("the binlog cannot be read from there (", event.error().message, ")")};
  }

 private:
  struct Head {
    BinlogHead binlog;
    std::shared_ptr<Link> link;
  };

  // An ALTER can race with this. The order makes every later event either have the schema that was
  // read, or come after a gap:
  //   1. Catch up, so that no event from an older schema is still to come.
  //   2. Expect the table, so that an ALTER from here on is a gap.
  //   3. Read the schema, and begin unless there has been a gap.
  Result<std::vector<Result<std::shared_ptr<Source>>>> FollowEach(
      std::span<const Follower> followers) {
    KS_ASSIGN(const Head head, CatchUpPatiently());
    Names& names = head.link->names();
    const ServerInfo& server = head.link->dump().server();
    std::vector<TableSpec> specs;
    std::vector<uint64_t> tickets;
    for (const auto& [spec, sink] : followers) {
      KS_ASSIGN(const TableName written, client_.NameOf(spec.table));
      KS_TRY(head.binlog.CheckLogs(written.schema, server, names));
      KS_ASSIGN(const TableName name, names.Fold(written));
      tickets.push_back(dispatcher_.Expect(*sink, name));
      specs.push_back(spec);
    }

    const std::vector<Result<Table>> tables = client_.DescribeMany(specs);
    const auto accept = [&](const Result<Table>& table) -> Result<TableName> {
      KS_TRY(table.status());
      if (!table->unfollowable.empty()) return Error{table->unfollowable};
      KS_TRY(head.binlog.CheckLogs(*table, server, names));
      return names.Fold(table->name);
    };
    std::vector<Result<TableName>> accepted;
    std::map<TableName, TableStamp> stamps;
    for (const Result<Table>& table : tables) {
      if (accepted.emplace_back(accept(table)).ok()) stamps[*accepted.back()] = table->stamp;
    }
    stamps_.Begin(stamps);

    std::vector<Result<std::shared_ptr<Source>>> sources;
    for (size_t i = 0; i < tables.size(); ++i) {
      if (!accepted[i].ok()) {
        sources.emplace_back(accepted[i].error());
        continue;
      }
      const Table& table = *tables[i];
      dispatcher_.Begin(*followers[i].sink, {*accepted[i], table.logged_key, table.ancestors},
                        tickets[i]);
      sources.emplace_back(client_.NewSource(table));
    }
    return sources;
  }

  Result<std::shared_ptr<Link>> CurrentLink() {
    const MutexLock lock(mutex_);
    if (!link_) return down_;
    return link_;
  }

  Result<std::string> Fold(std::string_view name, unsigned collation) {
    KS_ASSIGN(const auto link, CurrentLink());
    return link->names().Fold(name, collation);
  }

  Result<Head> CatchUpPatiently() {
    MutexLock lock(mutex_);
    changed_.wait_for(lock, endpoint_.timeout,
                      [this]() REQUIRES(mutex_) { return link_ != nullptr; });
    lock.unlock();
    return CatchUpWithin(5 * endpoint_.timeout);
  }

  // Unlike a fence, this also waits for what is logged and not yet committed.
  Result<Head> CatchUpWithin(Duration timeout) {
    const TimePoint began = SystemClock().Now();
    KS_ASSIGN(const auto link, CurrentLink());
    std::optional<BinlogHead> head;
    KS_ASSIGN(const bool reached, AwaitHead(*link, began, began + timeout, timeout, head));
    if (!reached) return Late(head, timeout);
    KS_TRY(link->progress().status());
    return Head{*head, link};
  }

  // Asks for the `head` unless it is known. Returns whether the dump gets there, or ends, in time.
  Result<bool> AwaitHead(Link& link, TimePoint since, TimePoint until, Duration timeout,
                         std::optional<BinlogHead>& head) {
    if (!head) {
      KS_ASSIGN(head, link.AskForHead(since, until, std::min(timeout, endpoint_.timeout)));
    }
    const auto reached = [&](const Applied& now) { return !(now.position < head->position); };
    return head && link.progress().Await(until, reached);
  }

  static Error Late(const std::optional<BinlogHead>& head, Duration timeout) {
    const int waited = Milliseconds(timeout);
    return Error{head ? Cat("the binlog feed is more than ", waited, " ms behind")
                      : Cat("the server did not answer in ", waited, " ms")};
  }

  void Run(const std::stop_token& stop) {
    Event never;
    for (BackOff pause(10ms, 1s); !stop.stop_requested(); never.Wait(pause.Next(), stop)) {
      const TimePoint start = SystemClock().Now();
      const auto link = std::make_shared<Link>(client_);
      const Error error = ReadUntilFailure(link, stop).error();
      link->progress().End(Error{Cat("the binlog feed is down: ", error.message)});
      const Error why = link->progress().status().error();

      MutexLock lock(mutex_);
      down_ = why;
      const bool was_up = std::exchange(link_, nullptr) != nullptr;
      lock.unlock();
      // A MySQL that is shut down while it has a dump waits 8 s for its idle connections to end.
      if (was_up) client_.CloseIdle();
      if (link->unresumable()) StartOver(why.message);
      if (SystemClock().Now() - start > 1s) pause.Reset();
    }
  }

  Status ReadUntilFailure(const std::shared_ptr<Link>& link, const std::stop_token& stop) {
    KS_TRY(link->Open());
    const std::stop_callback interrupt(stop, [&link] { link->dump().Interrupt(); });
    KS_TRY(ChooseStart(*link));
    KS_ASSIGN(const auto clock, link->dump().SelectOne("SELECT UNIX_TIMESTAMP()"));
    const TimePoint connected_at = SystemClock().Now();
    const uint64_t server_time = ParseNumber<uint64_t>(clock[0]).value_or(0);

    // The connection's read timeout is the heartbeat's deadline.
    auto event = OpenDump(link->dump(), decoder_->position(), endpoint_.timeout / 4);
    size_t untold_bytes = 0;
    for (bool published = false; event.ok(); event = link->dump().ReadEvent()) {
      if (const Status decoded = decoder_->Decode(*event); !decoded.ok()) {
        StartOver(decoded.error().message);
        return decoded;
      }
      if (decoder_->resuming() || decoder_->file_time() == 0) continue;
      untold_bytes += event->size();
      if (published && IsOfRows(*event) && untold_bytes < kMostUntoldBytes) continue;
      untold_bytes = 0;
      last_seen_ = server_time + (SystemClock().Now() - connected_at) / 1s;
      const uint64_t file_time = last_seen_ > decoder_->file_time() ? decoder_->file_time() : 0;
      if (file_time != 0) {
        const BinlogPosition& at = decoder_->position();
        dispatcher_.OnPosition({Hash(at.file, Hash(identity_, file_time)), at.offset});
      }
      link->progress().Advance({decoder_->position(), file_time});
      if (std::exchange(published, true)) continue;
      const MutexLock lock(mutex_);
      link_ = link;
      changed_.notify_all();
    }
    if (link->dump().last_error() == ER_MASTER_FATAL_ERROR_READING_BINLOG) {
      StartOver(Cat("the binlog was purged or reset (", event.error().message, ")"));
    }
    return event.status();
  }

  // Resumes where the last dump stopped, if the log can be proved to be the same. That takes the
  // same server and the same time of the file's making, which the decoder checks. The time is in
  // seconds, so it proves nothing unless the file was seen to outlive its first second.
  Status ChooseStart(const Link& link) {
    const std::string& identity = link.dump().identity();
    if (decoder_ && link.dump().home() != home_) {
      StartOver(identity == identity_ ? "the server has restarted, or a clone has taken its place"
                                      : "the address now leads to another server");
    }
    home_ = link.dump().home();
    client_.FeedFollows(link.dump());
    if (decoder_ && (decoder_->file_time() == 0 || last_seen_ <= decoder_->file_time() ||
                     decoder_->position().offset > UINT32_MAX)) {
      StartOver("the binlog feed broke where it cannot be resumed");
    }
    if (decoder_ && link.unlogged_position() != unlogged_position_) StartOver(kReplicated);
    identity_ = identity;
    unlogged_position_ = link.unlogged_position();
    if (decoder_) {
      decoder_->ExpectResume(decoder_->file_time());
      return {};
    }
    KS_ASSIGN(const BinlogHead head, ReadHead(link.dump()));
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
  Dispatcher dispatcher_{std::bind_front(&BinlogFeed::Fold, this),
                         std::bind_front(&StampWatch::Peek, &stamps_)};

  BinlogProbe probe_{client_};  // Of the thread that fences.

  // Of the feed's thread.
  std::optional<BinlogDecoder> decoder_;
  std::shared_ptr<const Home> home_;
  std::string identity_;
  std::string unlogged_position_;
  std::string last_gap_;
  uint64_t last_seen_ = 0;  // When the last event came, in seconds by the server's clock.

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<Link> link_ GUARDED_BY(mutex_);  // Null while the feed is down.
  Error down_ GUARDED_BY(mutex_){"the binlog feed has not connected yet"};

  StampWatch stamps_{client_, dispatcher_,
                     [this] { return CatchUpWithin(endpoint_.timeout).status(); },
                     [this] { return CurrentLink().ok(); }};
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> Client::NewFeed() {
  ExpectFeed();
  return std::make_unique<BinlogFeed>(*this);
}

}  // namespace keysieve::mysql

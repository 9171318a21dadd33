#include <condition_variable>
#include <thread>

#include "base/event.h"
#include "base/hash.h"
#include "base/text.h"
#include "db/postgres/client.h"
#include "db/postgres/dispatcher.h"
#include "db/postgres/fence_queries.h"
#include "db/postgres/fingerprint.h"
#include "db/postgres/publisher.h"
#include "db/postgres/stream.h"
#include "db/postgres/table_list.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr const char* kSlotWaits =
    "the replication slot waits for transactions that were open before it";
constexpr const char* kMoved = "the address now leads to another server";

Watch WatchFor(const Table& table, const std::string& fingerprint) {
  Watch watch{.table = table.name,
              .codec = table.codec,
              .fingerprint = fingerprint,
              .unique = table.unique,
              .conditional = !table.where.empty(),
              .index_shape = table.index_shape,
              .mutable_types = table.mutable_types,
              .may_have_full_identity = table.may_have_full_identity};
  for (const Table::Part& part : table.parts) watch.columns.push_back(part.stored_name);
  return watch;
}

class PostgresFeed final : public ChangeFeed {
 public:
  explicit PostgresFeed(Client& client)
      : client_(client), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(auto connection, client_.Connect());
    KS_ASSIGN(const Opened opened, Publish(*connection, spec));
    connection = nullptr;
    return Begin(opened, sink);
  }

  // A new connection plans slowly, and one new slot takes in all that was published.
  std::vector<std::shared_ptr<Source>> FollowMany(std::span<const Follower> followers) override {
    auto connection = client_.Connect();
    if (!connection.ok() || !(*connection)->KeepPlans().ok()) return {};
    std::vector<Opened> opened;
    for (const Follower& follower : followers) {
      const Result<std::string> name = FindTable(**connection, follower.spec.table);
      Result<Opened> table = name.ok() ? Open(**connection, follower.spec, *name) : name.error();
      if (!table.ok()) table = Publish(**connection, follower.spec);
      if (!table.ok()) break;  // The start may now fail, and should leave no more behind.
      opened.push_back(std::move(*table));
    }
    // Which notes the publication that was found.
    if (!opened.empty() && !publisher_.Create(**connection).ok()) return {};
    connection->reset();
    std::vector<std::shared_ptr<Source>> sources(opened.size());
    for (size_t i = 0; i < sources.size(); ++i) sources[i] = Begin(opened[i], *followers[i].sink);
    return sources;
  }

  void Unfollow(ChangeSink& sink) override { dispatcher_.Remove(sink); }

  // Then one new slot takes them all in.
  void Prepare(std::span<const TableSpec> specs) override {
    const auto connection = client_.Connect();
    if (!connection.ok()) return;
    for (const TableSpec& spec : specs) std::ignore = publisher_.Publish(**connection, spec);
  }

  // The next fence tells the watcher of every table, as the stream's own server lists them.
  Result<std::vector<std::string>> WatchTables(std::span<const std::string> patterns,
                                               std::span<const std::string> /*named*/,
                                               TableWatcher& watcher) override {
    KS_ASSIGN(auto names, client_.ListTables(patterns));
    if (names.empty()) {
      KS_ASSIGN(const auto connection, client_.Take());
      KS_TRY(publisher_.Create(*connection));
    }
    const MutexLock lock(mutex_);
    dispatcher_.AddWatcher(watcher, ParsePatterns(patterns));
    ++follows_;
    wanted_ |= names.empty();  // Fences need a stream.
    changed_.notify_all();
    return names;
  }

  // 1. Ask the stream's server where its WAL ends.
  // 2. Report a gap for each table that has changed in a way that the stream does not tell.
  // 3. Wait until the stream has been applied that far.
  Status CatchUp(Duration timeout) override {
    const TimePoint deadline = SystemClock().Now() + timeout;
    MutexLock lock(mutex_);
    const std::shared_ptr<Stream> stream = stream_;
    if (!stream) return down_;
    const uint64_t follows = follows_;
    lock.unlock();

    KS_TRY(ConnectFences(*stream));
    KS_ASSIGN(const auto head, fences_->Ask(dispatcher_, follows, deadline));
    if (const Status harmless = CheckStandbyNames(head.standby_names); !harmless.ok()) {
      lock.lock();
      End(*stream, harmless.error());
      return harmless;
    }
    KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(head.snapshot));
    client_.invisible.RemoveSeenBy(snapshot, Hash(stream->server()));
    if (head.snapshot != passed_snapshot_) {
      KS_TRY(AwaitApplied(*stream, head, deadline));
      passed_snapshot_ = head.snapshot;
    }
    return stream->progress().status();
  }

 private:
  struct Opened {
    Table table;
    std::string fingerprint;
    std::set<std::string> marks;
  };

  Result<Opened> Publish(Connection& connection, const TableSpec& spec) {
    const Result<std::string> name = publisher_.Publish(connection, spec);
    if (!name.ok()) return connection.standby() ? Error{kIsStandby} : name.error();
    return Open(connection, spec, *name);
  }

  // Fails unless the table is published.
  static Result<Opened> Open(Connection& connection, const TableSpec& spec,
                             const std::string& name) {
    // The fingerprint comes first, so that any change to what is read after it is a gap.
    KS_ASSIGN(const auto fingerprint,
              connection.SelectOne("SELECT " + FingerprintOf("$1"), {name}));
    KS_ASSIGN(Table table, DescribeTable(connection, spec));
    KS_ASSIGN(const Unpublished unpublished, FindUnpublished(connection, table));
    KS_ASSIGN(auto marks, PublishedAs(connection, name));
    if (table.name != name || !table.unfollowable.empty() || !unpublished.sql.empty() ||
        marks.empty()) {
      return Error{name + " changed while it was being read"};
    }
    return Opened{std::move(table), fingerprint[0], std::move(marks)};
  }

  std::shared_ptr<Source> Begin(const Opened& opened, ChangeSink& sink) {
    const Table& table = opened.table;
    MutexLock lock(mutex_);
    wanted_ = true;
    changed_.notify_all();
    // Many guards must not wait one after another for a stream that does not come.
    const bool waits = SystemClock().Now() > waited_in_vain_at_ + 5s;
    const bool covered = changed_.wait_for(
        lock, std::min<Duration>(client_.endpoint().timeout, waits ? 1s : 0s),
        [&]() REQUIRES(mutex_) {
          if (!stream_) return false;
          if (stream_->server() != table.server) End(*stream_, Error{kMoved});
          return stream_->progress().status().ok() && stream_->Covers(opened.marks);
        });
    if (covered) {
      dispatcher_.Follow(sink, table.relations, WatchFor(table, opened.fingerprint));
      ++follows_;
      waited_in_vain_at_ = TimePoint::min();
    } else {  // Lookups read the table meanwhile.
      if (waits) waited_in_vain_at_ = SystemClock().Now();
      sink.OnGap(stream_ && stream_->progress().status().ok() ? kSlotWaits : down_.message);
    }
    return client_.NewSource(table, /*followed=*/true);
  }

  Status ConnectFences(Stream& stream) {
    if (!fences_ || !fences_->connection().reusable()) {
      fences_.reset();
      KS_ASSIGN(auto connection, client_.Connect());
      fences_.emplace(std::move(connection));
      passed_snapshot_.clear();
    }
    if (fences_->connection().identity() == stream.server()) return {};
    fences_.reset();
    const MutexLock lock(mutex_);
    End(stream, Error{kMoved});
    return stream.progress().status();
  }

  // Only flushed WAL is streamed. If the wait is long, a commit of our own flushes it.
  Status AwaitApplied(Stream& stream, const FenceQueries::Head& head, TimePoint deadline) {
    StreamProgress<uint64_t>& progress = stream.progress();
    const auto reached = [&head](uint64_t applied) { return applied >= head.position; };
    if (progress.Await(SystemClock().Now() + (head.flushed ? 20ms : 2ms), reached))
      return progress.status();
    stream.Want(head.position);
    KS_TRY(fences_->Flush(deadline));
    if (progress.Await(deadline, reached)) return progress.status();
    return Error{"the feed is behind the server's WAL"};
  }

  void End(Stream& stream, const Error& why) REQUIRES(mutex_) {
    if (!stream.progress().End(why)) return;
    down_ = why;
    stream.Interrupt();
    dispatcher_.ReportGap(why.message);
    changed_.notify_all();
  }

  void Run(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    if (!changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return wanted_; })) return;
    lock.unlock();
    Event never;
    for (BackOff pause(10ms, 1s); !stop.stop_requested(); never.Wait(pause.Next(), stop)) {
      const Error why{"the feed is down: " + ReadUntilFailure(stop).message};
      lock.lock();
      const std::shared_ptr<Stream> ended = std::exchange(stream_, nullptr);
      if (ended) {
        End(*ended, why);
        pause.Reset();
      } else {
        down_ = why;
      }
      lock.unlock();
    }
  }

  Error ReadUntilFailure(const std::stop_token& stop) {
    KS_ASSIGN(Slot slot, ConnectForSlot(client_));
    // Or each write would end the stream, and cost the server a new slot.
    KS_ASSIGN(const Unpublished left, FindUnpublished(*slot.connection));
    if (!left.sql.empty()) return Error{Join(left.advice, " ")};
    MutexLock lock(mutex_);
    down_ = Error{kSlotWaits};
    lock.unlock();
    KS_TRY(MakeSlot(client_, slot, stop));
    KS_TRY(StartStream(slot, slot.start));
    const auto stream = std::make_shared<Stream>(client_, std::move(slot), dispatcher_);
    const std::stop_callback interrupt(stop, [&stream] { stream->Interrupt(); });
    dispatcher_.Restart(Hash(stream->server()));
    lock.lock();
    stream_ = stream;
    changed_.notify_all();
    lock.unlock();
    return stream->Read([this] {
      const MutexLock waking(mutex_);
      changed_.notify_all();
    });
  }

  Client& client_;
  Dispatcher dispatcher_{client_.invisible};
  Publisher publisher_{client_.endpoint().manage_publication};

  // Of the thread that fences.
  std::optional<FenceQueries> fences_;
  std::string passed_snapshot_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  TimePoint waited_in_vain_at_ GUARDED_BY(mutex_) = TimePoint::min();
  bool wanted_ GUARDED_BY(mutex_) = false;
  uint64_t follows_ GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Stream> stream_ GUARDED_BY(mutex_);  // Null while the feed is down.
  Error down_ GUARDED_BY(mutex_){"the feed has not connected yet"};

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> Client::NewFeed() {
  KeepToOneServer();
  return std::make_unique<PostgresFeed>(*this);
}

}  // namespace keysieve::postgres

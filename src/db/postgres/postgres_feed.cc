#include <condition_variable>
#include <thread>

#include "base/event.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "db/postgres/client.h"
#include "db/postgres/dispatcher.h"
#include "db/postgres/publication.h"
#include "db/postgres/slot.h"
#include "db/stream_progress.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

// A commit that has returned is in the snapshot, and before the insert position even if it is not
// flushed. While the snapshot stays the same, nothing has committed and no catalog needs reading.
std::string FenceQuery() {
  return Cat("SELECT pg_current_wal_insert_lsn(), pg_current_snapshot(),",
             " CASE WHEN pg_current_snapshot()::text <> $2 THEN ", FingerprintOf("name"), " END,",
             " current_setting('synchronous_standby_names')",
             " FROM unnest($1::text[]) WITH ORDINALITY AS t(name, n) ORDER BY n");
}

struct Stream {
  std::unique_ptr<Connection> connection;
  // From before the slot was made. A transaction that was open when a table was published does not
  // stream its earlier writes, and only the making of a slot waits for all of those.
  std::set<std::string> published;
  StreamProgress<uint64_t> progress;
};

class PostgresFeed final : public ChangeFeed {
 public:
  explicit PostgresFeed(Client& client)
      : client_(client),
        endpoint_(client.endpoint()),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(const auto connection, client_.Connect());
    KS_ASSIGN(const std::string name, Publish(*connection, spec));
    // The fingerprint comes first, so that any change to what is read after it is a gap.
    KS_ASSIGN(const auto fingerprint,
              connection->SelectOne("SELECT " + FingerprintOf("$1"), {name}));
    KS_ASSIGN(const Table table, DescribeTable(*connection, spec));
    KS_ASSIGN(const std::string unpublished, StatementToPublish(*connection, name));
    KS_ASSIGN(const std::string mark, PublishedAs(*connection, name));
    if (table.name != name || !table.unfollowable.empty() || !unpublished.empty()) {
      return Error{name + " changed while it was being read"};
    }

    MutexLock lock(mutex_);
    wanted_ = true;
    changed_.notify_all();
    const bool streaming =
        changed_.wait_for(lock, std::min<Duration>(endpoint_.timeout, 1s), [&]() REQUIRES(mutex_) {
          if (stream_ && !stream_->published.contains(mark))
            End(*stream_, Error{"the feed starts anew, for " + name});
          if (stream_ && stream_->connection->identity() != table.server)
            End(*stream_, Error{"the address now leads to another server"});
          return stream_ && stream_->progress.status().ok();
        });
    if (streaming) {
      dispatcher_.Follow(sink, table.relations, {name, table.key, table.codec, fingerprint[0]});
      ++follows_;
    } else {
      sink.OnGap(down_.message);  // Lookups read the table meanwhile.
    }
    return client_.NewSource(table);
  }

  void Unfollow(ChangeSink& sink) override { dispatcher_.Remove(sink); }

  // 1. Ask where the WAL ends and, in the same statement, for each table's fingerprint.
  // 2. Report a gap for each table that has changed in a way that the stream does not tell.
  // 3. Wait until the stream has been applied that far.
  Status CatchUp(Duration timeout) override {
    const TimePoint deadline = SystemClock().Now() + timeout;
    MutexLock lock(mutex_);
    const std::shared_ptr<Stream> stream = stream_;
    if (!stream) return down_;
    if (std::exchange(follows_fenced_, follows_) != follows_) passed_snapshot_.clear();
    std::vector<std::string> tables = dispatcher_.Tables();
    lock.unlock();

    KS_TRY(ConnectControl(*stream));
    if (tables.empty()) tables.emplace_back("pg_class");  // The query needs a row.
    KS_ASSIGN(const Rows rows,
              control_->Select(fence_query_, {ArrayOf(tables), passed_snapshot_}, timeout));
    if (const Status harmless = CheckStandbyNames(rows.at(0)[3]); !harmless.ok()) {
      lock.lock();
      End(*stream, harmless.error());
      return harmless;
    }
    const auto target = ParseLsn(rows[0][0]);
    KS_ASSIGN(const Snapshot snapshot, Snapshot::Parse(rows[0][1]));
    if (!target) return Error{"the server's WAL position is not understood"};
    client_.invisible.RemoveSeenBy(snapshot);
    if (rows[0][1] != passed_snapshot_) {
      std::map<std::string, std::string> fingerprints;
      for (size_t i = 0; i < rows.size(); ++i) fingerprints[tables[i]] = rows[i][2];
      dispatcher_.CheckFingerprints(fingerprints);
      KS_TRY(AwaitApplied(*stream, *target, deadline));
      passed_snapshot_ = rows[0][1];
    }
    return stream->progress.status();
  }

 private:
  // Returns the table's name.
  static Result<std::string> Publish(Connection& connection, const TableSpec& spec) {
    KS_ASSIGN(const Table table, DescribeTable(connection, spec));
    if (!table.unfollowable.empty()) return Error{table.unfollowable};
    for (int attempt = 1;; ++attempt) {  // Another node may do the same at the same time.
      KS_ASSIGN(const std::string statement, StatementToPublish(connection, table.name));
      if (statement.empty()) return table.name;
      const Result<Rows> done = connection.Select(statement);
      if (done.ok()) LogInfo(Cat("ran ", statement, " The publication stays after keysieve stops"));
      if (!done.ok() && attempt == 3) return done.error();
    }
  }

  Status ConnectControl(Stream& stream) {
    if (!control_ || !control_->reusable()) {
      control_ = nullptr;
      KS_ASSIGN(control_, client_.Connect());
      KS_TRY(control_->Select("SET plan_cache_mode = force_generic_plan"));
      control_->Reuse(fence_query_);
      passed_snapshot_.clear();
    }
    if (control_->identity() == stream.connection->identity()) return {};
    control_ = nullptr;
    const MutexLock lock(mutex_);
    End(stream, Error{"the address now leads to another server"});
    return stream.progress.status();
  }

  // Only flushed WAL is streamed. If the wait is long, a commit of our own flushes it.
  Status AwaitApplied(Stream& stream, uint64_t target, TimePoint deadline) {
    const auto reached = [target](uint64_t applied) { return applied >= target; };
    if (stream.progress.Await(SystemClock().Now() + 2ms, reached)) return stream.progress.status();
    KS_TRY(control_->Select("SELECT pg_logical_emit_message(true, 'keysieve', '')", {},
                            std::max<Duration>(deadline - SystemClock().Now(), 10ms)));
    if (stream.progress.Await(deadline, reached)) return stream.progress.status();
    return Error{"the feed is behind the server's WAL"};
  }

  void End(Stream& stream, const Error& why) REQUIRES(mutex_) {
    if (!stream.progress.End(why)) return;
    down_ = why;
    if (stream.connection) stream.connection->Interrupt();
    dispatcher_.ReportGap(why.message);
    changed_.notify_all();
  }

  void Run(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    if (!changed_.wait(lock, stop, [this]() REQUIRES(mutex_) { return wanted_; })) return;
    lock.unlock();
    Event never;
    for (BackOff pause(10ms, 1s); !stop.stop_requested(); never.Wait(pause.Next(), stop)) {
      const auto stream = std::make_shared<Stream>();
      const Error error = ReadUntilFailure(stream, stop).error();
      lock.lock();
      if (stream_) pause.Reset();
      End(*stream, Error{"the feed is down: " + error.message});
      stream_ = nullptr;
      lock.unlock();
    }
  }

  Status ReadUntilFailure(const std::shared_ptr<Stream>& stream, const std::stop_token& stop) {
    KS_ASSIGN(stream->connection,
              Connection::Open(endpoint_, endpoint_.timeout, /*replication=*/true));
    Connection& connection = *stream->connection;
    const std::stop_callback interrupt(stop, [&] { connection.Interrupt(); });
    KS_ASSIGN(stream->published, AllPublished(connection));
    MutexLock lock(mutex_);
    down_ = Error{"the replication slot waits for transactions that were open before it"};
    lock.unlock();
    const Duration silence = std::max<Duration>(5 * endpoint_.timeout, 5s);
    KS_ASSIGN(const uint64_t start, StartStream(connection, silence));
    dispatcher_.Restart(Hash(connection.identity()));
    stream->progress.Advance(start);
    lock.lock();
    stream_ = stream;
    changed_.notify_all();
    lock.unlock();
    PgoutputDecoder decoder(dispatcher_);
    return ReadStream(connection, decoder, silence,
                      [&] { stream->progress.Advance(std::max(decoder.position(), start)); });
  }

  Client& client_;
  const Endpoint& endpoint_;
  const std::string fence_query_ = FenceQuery();
  Dispatcher dispatcher_{client_.invisible};

  // Of the thread that fences.
  std::unique_ptr<Connection> control_;
  std::string passed_snapshot_;
  uint64_t follows_fenced_ = 0;

  Mutex mutex_;
  std::condition_variable_any changed_;
  bool wanted_ GUARDED_BY(mutex_) = false;
  uint64_t follows_ GUARDED_BY(mutex_) = 0;
  std::shared_ptr<Stream> stream_ GUARDED_BY(mutex_);  // Null while the feed is down.
  Error down_ GUARDED_BY(mutex_){"the feed has not connected yet"};

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> Client::NewFeed() { return std::make_unique<PostgresFeed>(*this); }

}  // namespace keysieve::postgres

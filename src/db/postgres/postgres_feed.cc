#include "db/postgres/postgres_feed.h"

#include <condition_variable>
#include <thread>

#include "base/event.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "db/postgres/followers.h"
#include "db/postgres/publication.h"
#include "db/postgres/slot.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

// A commit that has returned is in the snapshot, and before the insert position even if it is not
// flushed. While the snapshot stays the same, nothing has committed and no catalog needs reading.
std::string FenceQuery() {
  return Cat(
      "SELECT pg_current_wal_insert_lsn(), pg_current_snapshot(), CASE WHEN "
      "pg_current_snapshot()::text <> $2"
      " THEN ",
      FingerprintOf("name"),
      " END, current_setting('synchronous_standby_names') FROM unnest($1::text[]) WITH ORDINALITY "
      "AS t(name, n) ORDER BY n");
}

struct Stream {
  std::unique_ptr<Connection> connection;
  // From before the slot was made. A transaction that was open when a table was published does not
  // stream its earlier writes, and only the making of a slot waits for all of those.
  std::set<std::string> published;

  // Guarded by the feed's mutex.
  uint64_t applied = 0;
  std::optional<Error> ended;
};

class PostgresFeed final : public ChangeFeed {
 public:
  explicit PostgresFeed(Client& client)
      : client_(client),
        endpoint_(client.connector.endpoint()),
        thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(const auto connection, client_.connector.Connect());
    KS_ASSIGN(const std::string name, Publish(*connection, spec));
    // The fingerprint comes first, so that any change to what is read after it is a loss.
    KS_ASSIGN(const auto fingerprint,
              connection->SelectOne("SELECT " + FingerprintOf("$1"), {name}));
    KS_ASSIGN(Table table, DescribeTable(*connection, spec));
    KS_ASSIGN(const std::string unpublished, StatementToPublish(*connection, name));
    KS_ASSIGN(const std::string mark, PublishedAs(*connection, name));
    if (table.name != name || !table.unfollowable.empty() || !unpublished.empty()) {
      return Error{name + " changed while it was being read"};
    }

    std::unique_lock lock(mutex_);
    wanted_ = true;
    changed_.notify_all();
    const bool streaming = changed_.wait_for(lock, std::min<Duration>(endpoint_.timeout, 1s), [&] {
      if (stream_ && !stream_->published.contains(mark))
        End(*stream_, Error{"the feed starts anew, for " + name});
      if (stream_ && stream_->connection->server().identity != table.server)
        End(*stream_, Error{"the address now leads to another server"});
      return stream_ && !stream_->ended;
    });
    if (streaming) {
      followers_.Add(sink, {name, table.relations, table.key, table.codec, fingerprint[0]});
      ++follows_;
    } else {
      sink.OnGap(down_.message);  // Lookups read the table meanwhile.
    }
    return NewSource(client_, std::move(table));
  }

  void Unfollow(ChangeSink& sink) override { followers_.Remove(sink); }

  Status CatchUp(Duration timeout) override {
    const TimePoint deadline = SystemClock().Now() + timeout;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Stream> stream = stream_;
    if (!stream) return down_;
    if (std::exchange(follows_fenced_, follows_) != follows_) passed_snapshot_.clear();
    std::vector<std::string> tables = followers_.Tables();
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
    client_.in_doubt.Settle(snapshot);
    if (rows[0][1] != passed_snapshot_) {
      for (size_t i = 0; i < rows.size(); ++i) followers_.LoseUnless(tables[i], rows[i][2]);
      KS_TRY(AwaitApplied(*stream, *target, deadline));
      passed_snapshot_ = rows[0][1];
    }
    lock.lock();
    return stream->ended ? *stream->ended : Status();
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
      KS_ASSIGN(control_, client_.connector.Connect());
      KS_TRY(control_->Select("SET plan_cache_mode = force_generic_plan"));
      control_->Reuse(fence_query_);
      passed_snapshot_.clear();
    }
    if (control_->server().identity == stream.connection->server().identity) return {};
    control_ = nullptr;
    const std::lock_guard lock(mutex_);
    End(stream, Error{"the address now leads to another server"});
    return *stream.ended;
  }

  // Only flushed WAL is streamed. If the wait is long, a commit of our own flushes it.
  Status AwaitApplied(Stream& stream, uint64_t target, TimePoint deadline) {
    const auto done = [&] { return stream.ended || stream.applied >= target; };
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, 2ms, done)) return stream.ended ? *stream.ended : Status();
    lock.unlock();
    KS_TRY(control_->Select("SELECT pg_logical_emit_message(true, 'keysieve', '')", {},
                            std::max<Duration>(deadline - SystemClock().Now(), 10ms)));
    lock.lock();
    if (changed_.wait_until(lock, deadline, done)) return stream.ended ? *stream.ended : Status();
    return Error{"the feed is behind the server's WAL"};
  }

  // Requires mutex_.
  void End(Stream& stream, const Error& why) {
    if (stream.ended) return;
    stream.ended = down_ = why;
    if (stream.connection) stream.connection->Interrupt();
    followers_.LoseAll(why.message);
    changed_.notify_all();
  }

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [this] { return wanted_; })) return;
    lock.unlock();
    Event never;
    for (Duration pause = 0s; !stop.stop_requested(); never.Wait(pause, stop)) {
      const auto stream = std::make_shared<Stream>();
      const Error error = ReadUntilFailure(stream, stop).error();
      lock.lock();
      pause = stream_ ? 10ms : std::clamp<Duration>(2 * pause, 10ms, 1s);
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
    std::unique_lock lock(mutex_);
    down_ = Error{"the replication slot waits for transactions that were open before it"};
    lock.unlock();
    const Duration silence = std::max<Duration>(5 * endpoint_.timeout, 5s);
    KS_ASSIGN(const uint64_t start, StartStream(connection, silence));
    followers_.Restart(Hash(connection.server().identity));
    const auto publish = [&](uint64_t position) {
      const std::lock_guard guard(mutex_);
      stream->applied = std::max(position, start);
      stream_ = stream;
      changed_.notify_all();
    };
    publish(start);
    PgoutputDecoder decoder(followers_);
    return ReadStream(connection, decoder, silence, [&] { publish(decoder.position()); });
  }

  Client& client_;
  const Endpoint& endpoint_;
  const std::string fence_query_ = FenceQuery();
  Followers followers_{client_.in_doubt};

  // Of the thread that fences.
  std::unique_ptr<Connection> control_;
  std::string passed_snapshot_;
  uint64_t follows_fenced_ = 0;

  std::mutex mutex_;  // Guards the next five.
  std::condition_variable_any changed_;
  bool wanted_ = false;
  uint64_t follows_ = 0;
  std::shared_ptr<Stream> stream_;  // Null while the feed is down.
  Error down_{"the feed has not connected yet"};

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewFeed(Client& client) {
  return std::make_unique<PostgresFeed>(client);
}

}  // namespace keysieve::postgres

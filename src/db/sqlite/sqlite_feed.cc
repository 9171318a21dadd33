#include <array>
#include <set>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "db/sqlite/client.h"
#include "db/sqlite/schema.h"
#include "db/sqlite/triggers.h"
#include "db/subscribers.h"
#include "filter/mix.h"
#include "key/key_changes.h"

namespace keysieve::sqlite {
namespace {

using Sinks = Subscribers<std::string, Table>;  // By SubjectOf().

constexpr const char* kSchemaChanged = "the SQLite schema changed";
constexpr const char* kReplaced = "the SQLite file was replaced or removed";

struct Position {
  // Each row is a segment, because a file that is put back to an older copy repeats its numbers.
  LogPosition InLog() const { return {Mix(Mix(Mix(schema_version) + seq) + nonce), 0}; }
  bool operator==(const Position&) const = default;

  int64_t schema_version = 0;
  int64_t seq = 0;
  int64_t nonce = 0;
};

// With no log to be found there is no position, and no subscriber either.
Result<std::optional<Position>> FindEnd(Connection& connection) {
  KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
  KS_ASSIGN(const bool has_log, HasLog(connection));
  std::optional<Position> end;
  if (!has_log) return end;
  KS_TRY(
      connection.Query("SELECT seq, nonce FROM keysieve_log ORDER BY seq DESC LIMIT 1", {},
                       [&](const Row& row) { end = {version, row.integer(0), row.integer(1)}; }));
  return end;
}

// Whether only keysieve has changed the schema between `position` and `version`. Others may have
// dropped triggers and made them again, as migrations do.
Result<bool> IsWatchedUntil(Connection& connection, const Position& position, int64_t version) {
  if (position.schema_version == version) return true;
  KS_ASSIGN(const int64_t ours,
            VersionAfterInstalls(connection, position.schema_version, position.seq));
  return ours == version;
}

// The triggers have compared the old key with the new one, so each row of the log is one change.
Status Deliver(const Row& row, const Table& table, ChangeSink& sink) {
  const auto operation = static_cast<Operation>(row.integer(3));
  if (operation == Operation::kNoKey) return Error{"a trigger could not find the key's columns"};
  if (operation < Operation::kInsert || operation > Operation::kMayInsert) {
    return Error{"keysieve_log holds an operation that this version does not know"};
  }
  KeyChanges found(table.unique);
  std::optional<Key> key = LoggedKey(table, row.value(4));
  if (operation == Operation::kUnknownRows) {
    found.unknown_rows = true;
  } else if (key && operation == Operation::kUpdate) {
    found.AddUpdate(std::move(*key), /*may_move=*/!table.where.empty());
  } else if (key) {
    found.Add({operation == Operation::kDelete ? Change::Kind::kDelete : Change::Kind::kInsert,
               std::move(*key), /*counted=*/operation != Operation::kMayInsert});
  }
  found.DeliverTo(sink);
  return {};
}

// Delivers the rows after `position` and moves it past them. Returns why some changes are missing
// from the log, if any are. It needs a transaction.
Result<std::optional<std::string>> ReadLog(Connection& connection, Position& position,
                                           Sinks& sinks) {
  KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
  KS_ASSIGN(const bool watched, IsWatchedUntil(connection, position, version));
  if (!watched) return kSchemaChanged;
  const std::array<Value, 1> from = {position.seq};
  size_t rows = 0;
  bool unbroken = false;
  KS_TRY(connection.Query(
      "SELECT seq, nonce, subject, operation, key FROM keysieve_log WHERE seq >= ? ORDER BY seq",
      from, [&](const Row& row) {
        if (rows++ == 0) {
          unbroken = row.integer(0) == position.seq && row.integer(1) == position.nonce;
        } else if (row.integer(0) != position.seq + 1) {
          unbroken = false;
        } else if (unbroken) {
          position = {version, row.integer(0), row.integer(1)};
          sinks.ForTables({row.text(2)}, [&](ChangeSink& sink, const Table& table) {
            return Deliver(row, table, sink);
          });
          sinks.ReportPosition(position.InLog());
        }
      }));
  if (unbroken) return std::nullopt;
  return "keysieve_log was trimmed or replaced before it was read";
}

// There is no thread: the log is read by each fence.
class SqliteFeed final : public ChangeFeed {
 public:
  explicit SqliteFeed(Client& client) : client_(client) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    if (const Status added = Install(spec); !added.ok()) {
      if (added.error().kind != Error::Kind::kLocked) return added.error();
      // Lookups read the table until a later build finds the moment for it.
      KS_ASSIGN(const Table table, client_.Describe(spec));
      sink.OnGap(added.error().message);
      return client_.NewSource(table);
    }

    // The table must be described, and its triggers seen, at the version that the feed has read.
    const MutexLock lock(mutex_);
    KS_TRY(Poll(client_.timeout));
    KS_ASSIGN(const auto connection, client_.Take());
    KS_ASSIGN(const Table table, DescribeTable(*connection, spec));
    KS_ASSIGN(const bool installed, Installed(*connection, table));
    KS_ASSIGN(const int64_t version, connection->Integer("PRAGMA schema_version"));
    if (!installed || !position_ || position_->schema_version != version ||
        connection->file_id() != file_) {
      return Error{Cat("the schema of ", client_.path, " changed while it was being read")};
    }
    if (announced_.insert(spec.is_shard ? "" : SubjectOf(table)).second) {
      LogInfo(Cat("triggers on ", SubjectOf(table), spec.is_shard ? " and the other shards" : "",
                  " write to the table keysieve_log in ", client_.path,
                  "; they stay after keysieve stops (`keysieve uninstall` removes them)"));
    }
    sinks_.Add(sink, {SubjectOf(table)}, table);
    return client_.NewSource(table, [](Connection& reading) {
      const auto end = FindEnd(reading);
      return end.ok() && *end ? (*end)->InLog() : LogPosition();  // Which no ledger knows.
    });
  }

  std::vector<std::shared_ptr<Source>> FollowMany(std::span<const Follower> followers) override {
    std::vector<TableSpec> specs;
    for (const Follower& follower : followers) specs.push_back(follower.spec);
    const MutexLock lock(preparing_);
    Prepare(specs);
    return {};
  }

  // The feed then reads the new schema once, and not after each table.
  void Prepare(std::span<const TableSpec> specs) override {
    std::ignore = client_.Write([specs](Connection& connection) {
      for (const TableSpec& spec : specs) {
        if (!InstallTriggers(connection, spec).ok() && DescribeTable(connection, spec).ok()) break;
      }
      return Status();
    });
  }

  Result<std::vector<std::string>> WatchTables(std::span<const std::string> patterns,
                                               std::span<const std::string> /*named*/,
                                               TableWatcher& watcher) override {
    const MutexLock lock(mutex_);
    has_shards_ = true;
    KS_TRY(Poll(client_.timeout));
    sinks_.AddWatcher(watcher, ParsePatterns(patterns));
    return Matching(tables_, ParsePatterns(patterns));
  }

  Status CatchUp(Duration timeout) override {
    const MutexLock lock(mutex_);
    return Poll(timeout);
  }

  void Unfollow(ChangeSink& sink) override { sinks_.Remove(sink); }

  Result<std::string> Bookmark() override {
    const MutexLock lock(mutex_);
    KS_TRY(Poll(client_.timeout));
    if (!position_) return Error{"keysieve_log is gone"};
    ByteWriter out;
    return out.Little(position_->schema_version)
        .Little(position_->seq)
        .Little(position_->nonce)
        .bytes();
  }

  Status Replay(std::span<const Follower> followers, const std::string& bookmark,
                const std::stop_token& /*stop*/) override {
    ByteReader fields(bookmark);
    Position from;
    for (int64_t* field : {&from.schema_version, &from.seq, &from.nonce}) {
      *field = static_cast<int64_t>(fields.Little(8));
    }
    KS_ASSIGN(const auto connection, client_.Take());
    Sinks sinks;
    for (const auto& [spec, sink] : followers) {
      KS_ASSIGN(const Table table, DescribeTable(*connection, spec));
      sinks.Add(*sink, {SubjectOf(table)}, table);
    }
    return connection->InTransaction("BEGIN", [&]() -> Status {
      KS_ASSIGN(const auto gap, ReadLog(*connection, from, sinks));
      return gap ? Error{*gap} : Status();
    });
  }

 private:
  Status Install(const TableSpec& spec) {
    return client_.Write([&](Connection& connection) { return InstallTriggers(connection, spec); });
  }

  Status Poll(Duration timeout) REQUIRES(mutex_) {
    if (RestsAtPosition()) return {};
    const auto connection = client_.Take();
    if (!connection.ok()) {
      if (position_ && !FileStamp::Of(client_.path).ok()) StartOver(kReplaced);
      return connection.error();
    }
    (*connection)->SetTimeout(timeout);
    return Poll(**connection);
  }

  bool RestsAtPosition() REQUIRES(mutex_) {
    if (!position_ || (has_shards_ && !schema_)) return false;
    const auto connection = client_.TakeAtRest();
    if (!connection || connection->file_id() != file_) return false;
    const auto end = FindEnd(*connection);
    return end.ok() && *end == position_ && connection->reusable();
  }

  Status Poll(Connection& connection) REQUIRES(mutex_) {
    if (file_ && file_ != connection.file_id()) StartOver(kReplaced);
    file_ = connection.file_id();
    return connection.InTransaction("BEGIN", [&]() REQUIRES(mutex_) -> Status {
      if (has_shards_) KS_TRY(FollowSchema(connection));
      if (position_) {
        KS_ASSIGN(const auto gap, ReadLog(connection, *position_, sinks_));
        if (gap) StartOver(*gap);
      }
      if (has_shards_ && !schema_) KS_TRY(FollowSchema(connection));
      if (!position_) {
        KS_ASSIGN(position_, FindEnd(connection));
        if (position_) sinks_.ReportPosition(position_->InLog());
      }
      return {};
    });
  }

  // Tells the watchers of new tables, and takes past a change the shards that it has not touched.
  Status FollowSchema(Connection& connection) REQUIRES(mutex_) {
    KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
    // Without a log, nothing tells that this is not another file with the same version.
    if (position_ && schema_ && schema_->version() == version) return {};
    KS_ASSIGN(Schema now, Schema::Read(connection));
    KS_ASSIGN(tables_, AllTables(connection));
    bool comparable = schema_ && position_ && position_->schema_version == schema_->version();
    if (comparable) {
      KS_ASSIGN(const bool watched, IsWatchedUntil(connection, *position_, version));
      comparable = !watched;  // Otherwise ReadLog() takes all tables past it.
    }
    const auto touched = comparable ? schema_->TouchedUntil(now) : std::nullopt;
    schema_ = std::move(now);
    if (touched && !touched->contains("keysieve_log")) {
      sinks_.ForAll([&](ChangeSink&, const Table& table) {
        const bool spared = table.spec.is_shard && !touched->contains(Lower(table.name));
        return spared ? Status() : Error{kSchemaChanged};
      });
      position_->schema_version = version;
      sinks_.ReportPosition(position_->InLog());
    }
    sinks_.ReportTables(
        [tables = tables_](const auto& patterns) { return Matching(tables, patterns); });
    return {};
  }

  void StartOver(const std::string& reason) REQUIRES(mutex_) {
    sinks_.ReportGap(reason);
    schema_.reset();  // A copy that is put in the file's place can have the same version.
    position_.reset();
  }

  Client& client_;
  Sinks sinks_;
  Mutex preparing_;  // Two connections would each parse the schema anew after the other's change.

  Mutex mutex_;
  std::optional<FileId> file_ GUARDED_BY(mutex_);
  std::optional<Position> position_ GUARDED_BY(mutex_);
  std::set<std::string> announced_ GUARDED_BY(mutex_);
  bool has_shards_ GUARDED_BY(mutex_) = false;  // Only then are the next two kept.
  std::optional<Schema> schema_ GUARDED_BY(mutex_);
  std::vector<std::string> tables_ GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<ChangeFeed> Client::NewFeed() { return std::make_unique<SqliteFeed>(*this); }

}  // namespace keysieve::sqlite

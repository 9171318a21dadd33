#include "db/sqlite/sqlite_feed.h"

#include <array>
#include <map>
#include <mutex>
#include <set>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "db/sqlite/sqlite_source.h"
#include "db/sqlite/triggers.h"
#include "filter/mix.h"

namespace keysieve::sqlite {
namespace {

struct Follower {
  Table table;
  std::string subject;
};
using Followers = std::map<ChangeSink*, Follower>;

struct Position {
  // Each row is a segment, because a file that is put back to an older copy repeats its numbers.
  LogPosition InLog() const { return {Mix(Mix(Mix(schema_version) + seq) + nonce), 0}; }

  int64_t schema_version = 0;
  int64_t seq = 0;
  int64_t nonce = 0;
};

// With no log to be found there is no position, and no follower either.
Result<std::optional<Position>> FindEnd(Connection& connection) {
  KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
  KS_ASSIGN(const int64_t logs,
            connection.Integer("SELECT count(*) FROM sqlite_master WHERE name = 'keysieve_log'"));
  std::optional<Position> end;
  if (logs == 0) return end;
  KS_TRY(
      connection.Query("SELECT seq, nonce FROM keysieve_log ORDER BY seq DESC LIMIT 1", {},
                       [&](const Row& row) { end = {version, row.integer(0), row.integer(1)}; }));
  return end;
}

void Deliver(const Row& row, const Table& table, ChangeSink& sink) {
  const auto operation = static_cast<Operation>(row.integer(3));
  const auto apply = [&](Change::Kind kind) {
    auto key = table.KeyOf(row.value(4));
    if (!key) return;
    const Change change{kind, std::move(*key), operation != Operation::kMayInsert};
    sink.OnChanges({&change, 1});
  };
  if (operation == Operation::kInsert || operation == Operation::kMayInsert) {
    apply(Change::Kind::kInsert);
  } else if (operation == Operation::kUpdate) {
    apply(Change::Kind::kUpdate);
  } else if (operation == Operation::kDelete) {
    apply(Change::Kind::kDelete);
  } else if (operation == Operation::kUnknownRows) {
    sink.OnUnknownRows();
  } else {
    sink.OnGap("keysieve_log holds an operation that this version does not know");
  }
}

// Delivers the rows after `position` and moves it past them. Returns why some changes are missing
// from the log, if any are. It needs a transaction.
Result<std::optional<std::string>> ReadLog(Connection& connection, Position& position,
                                           const Followers& followers) {
  // Any change counts: triggers may have been dropped and made again, as migrations do.
  KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
  if (position.schema_version != version) return "the SQLite schema changed";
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
          const std::string subject = row.text(2);
          for (const auto& [sink, follower] : followers) {
            if (follower.subject == subject) Deliver(row, follower.table, *sink);
            sink->OnPosition(position.InLog());
          }
        }
      }));
  if (unbroken) return std::nullopt;
  return "keysieve_log was trimmed or replaced before it was read";
}

// There is no thread: the log is read by each fence.
class SqliteFeed final : public ChangeFeed {
 public:
  SqliteFeed(std::string path, Duration timeout, Pool<Connection>& pool)
      : path_(std::move(path)), timeout_(timeout), pool_(pool) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override {
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_ASSIGN(const Table first_seen, DescribeTable(*connection, spec));
    KS_TRY(InstallTriggers(*connection, first_seen));

    // The table must be described, and its triggers seen, at the version that the feed has read.
    const std::lock_guard lock(mutex_);
    KS_TRY(Poll(timeout_));
    KS_ASSIGN(Table table, DescribeTable(*connection, spec));
    KS_TRY(InstallTriggers(*connection, table));
    KS_ASSIGN(const int64_t version, connection->Integer("PRAGMA schema_version"));
    if (!position_ || position_->schema_version != version || !connection->reusable()) {
      return Error{Cat("the schema of ", path_, " changed while it was being read")};
    }
    if (announced_.insert(SubjectOf(table)).second) {
      LogInfo(Cat("triggers on ", SubjectOf(table), " write to the table keysieve_log in ", path_,
                  "; they stay after keysieve stops (docs/sqlite.md says how to remove them)"));
    }
    followers_.insert_or_assign(&sink, Follower{table, SubjectOf(table)});
    sink.OnPosition(position_->InLog());
    return NewSource(pool_, std::move(table), [](Connection& reading) {
      const auto end = FindEnd(reading);
      return end.ok() && *end ? (*end)->InLog() : LogPosition();  // Which no ledger knows.
    });
  }

  Status CatchUp(Duration timeout) override {
    const std::lock_guard lock(mutex_);
    return Poll(timeout);
  }

  void Unfollow(ChangeSink& sink) override {
    const std::lock_guard lock(mutex_);
    followers_.erase(&sink);
  }

  Result<std::string> Bookmark() override {
    const std::lock_guard lock(mutex_);
    KS_TRY(Poll(timeout_));
    if (!position_) return Error{"keysieve_log is gone"};
    ByteWriter out;
    return out.Little(position_->schema_version)
        .Little(position_->seq)
        .Little(position_->nonce)
        .bytes();
  }

  Status Replay(const TableSpec& spec, const std::string& bookmark, ChangeSink& sink,
                const std::stop_token& /*stop*/) override {
    ByteReader fields(bookmark);
    Position from;
    for (int64_t* field : {&from.schema_version, &from.seq, &from.nonce}) {
      *field = static_cast<int64_t>(fields.Little(8));
    }
    KS_ASSIGN(const auto connection, pool_.Take());
    KS_ASSIGN(const Table table, DescribeTable(*connection, spec));
    return connection->InTransaction("BEGIN", [&]() -> Status {
      KS_ASSIGN(const auto gap, ReadLog(*connection, from, {{&sink, {table, SubjectOf(table)}}}));
      return gap ? Error{*gap} : Status();
    });
  }

 private:
  Status Poll(Duration timeout) {
    if (connection_ && !connection_->reusable()) {
      connection_.reset();
      LoseAll("the SQLite file was replaced or removed");
    }
    if (!connection_) {
      KS_ASSIGN(connection_, Connection::Open(path_, timeout));
    }
    connection_->SetTimeout(timeout);
    return connection_->InTransaction("BEGIN", [this]() -> Status {
      if (position_) {
        KS_ASSIGN(const auto gap, ReadLog(*connection_, *position_, followers_));
        if (gap) LoseAll(*gap);
      }
      if (!position_) {
        KS_ASSIGN(position_, FindEnd(*connection_));
      }
      return {};
    });
  }

  void LoseAll(const std::string& reason) {
    for (const auto& [sink, follower] : followers_) sink->OnGap(reason);
    followers_.clear();
    position_.reset();
  }

  const std::string path_;
  const Duration timeout_;
  Pool<Connection>& pool_;

  std::mutex mutex_;  // Guards all below.
  std::unique_ptr<Connection> connection_;
  std::optional<Position> position_;
  Followers followers_;
  std::set<std::string> announced_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewFeed(std::string path, Duration timeout, Pool<Connection>& pool) {
  return std::make_unique<SqliteFeed>(std::move(path), timeout, pool);
}

}  // namespace keysieve::sqlite

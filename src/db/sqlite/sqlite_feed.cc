#include "db/sqlite/sqlite_feed.h"

#include <array>
#include <map>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "db/sqlite/sqlite_source.h"
#include "db/sqlite/triggers.h"

namespace keysieve::sqlite {
namespace {

constexpr size_t kChangesPerCall = 4096;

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
    return NewSource(pool_, std::move(table));
  }

  Status CatchUp(Duration timeout) override {
    const std::lock_guard lock(mutex_);
    return Poll(timeout);
  }

 private:
  struct Follower {
    Table table;
    std::string subject;
    std::vector<Change> changes;  // Not yet applied.
  };
  struct Position {
    int64_t schema_version = 0;
    int64_t seq = 0;
    int64_t nonce = 0;
  };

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
      // Any change counts: triggers may have been dropped and made again, as migrations do.
      KS_ASSIGN(const int64_t version, connection_->Integer("PRAGMA schema_version"));
      if (position_ && position_->schema_version != version) LoseAll("the SQLite schema changed");
      if (position_) KS_TRY(ReadLog(*position_));
      return position_ ? Status() : SkipToEnd(version);
    });
  }

  // With no log to be found there is no position, and no follower either.
  Status SkipToEnd(int64_t schema_version) {
    KS_ASSIGN(const int64_t logs, connection_->Integer("SELECT count(*) FROM sqlite_master"
                                                       " WHERE name = 'keysieve_log'"));
    if (logs == 0) return {};
    return connection_->Query(
        "SELECT seq, nonce FROM keysieve_log ORDER BY seq DESC LIMIT 1", {},
        [&](const Row& row) { position_ = {schema_version, row.integer(0), row.integer(1)}; });
  }

  Status ReadLog(Position position) {
    const std::array<Value, 1> from = {position.seq};
    size_t rows = 0;
    bool unbroken = false;
    KS_TRY(connection_->Query(
        "SELECT seq, nonce, subject, operation, key FROM keysieve_log WHERE seq >= ? ORDER BY seq",
        from, [&](const Row& row) {
          if (rows++ == 0) {
            unbroken = row.integer(0) == position.seq && row.integer(1) == position.nonce;
          } else if ((unbroken = unbroken && row.integer(0) == position.seq + 1)) {
            position = {position.schema_version, row.integer(0), row.integer(1)};
            Collect(row);
            if (rows % kChangesPerCall == 0) Deliver();
          }
        }));
    Deliver();
    position_ = position;
    if (!unbroken) LoseAll("keysieve_log was trimmed or replaced before it was read");
    return {};
  }

  void Collect(const Row& row) {
    const std::string subject = row.text(2);
    const auto operation = static_cast<Operation>(row.integer(3));
    for (auto& [sink, follower] : followers_) {
      if (follower.subject != subject) continue;
      const auto add = [&, &to = follower](Change::Kind kind) {
        auto key = to.table.KeyOf(row.value(4));
        if (key) to.changes.push_back({kind, std::move(*key), operation != Operation::kMayInsert});
      };
      if (operation == Operation::kInsert || operation == Operation::kMayInsert) {
        add(Change::Kind::kInsert);
      } else if (operation == Operation::kUpdate) {
        add(Change::Kind::kUpdate);
      } else if (operation == Operation::kDelete) {
        add(Change::Kind::kDelete);
      } else if (operation == Operation::kUnknownRows) {
        sink->DropRows();
      } else {
        sink->Lose("keysieve_log holds an operation that this version does not know");
      }
    }
  }

  void Deliver() {
    for (auto& [sink, follower] : followers_) {
      if (!follower.changes.empty()) sink->Apply(follower.changes);
      follower.changes.clear();
    }
  }

  void LoseAll(const std::string& reason) {
    for (const auto& [sink, follower] : followers_) sink->Lose(reason);
    followers_.clear();
    position_.reset();
  }

  const std::string path_;
  const Duration timeout_;
  Pool<Connection>& pool_;

  std::mutex mutex_;  // Guards all below.
  std::unique_ptr<Connection> connection_;
  std::optional<Position> position_;
  std::map<ChangeSink*, Follower> followers_;
  std::set<std::string> announced_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewFeed(std::string path, Duration timeout, Pool<Connection>& pool) {
  return std::make_unique<SqliteFeed>(std::move(path), timeout, pool);
}

}  // namespace keysieve::sqlite

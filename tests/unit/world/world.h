#pragma once

// A guard around a table in memory, with no threads. Nothing moves until a test moves it: time,
// the feed, fences, reads and builds. So a race is tested by the order of the steps.

#include <deque>
#include <map>
#include <variant>

#include "guard/reader.h"
#include "guard/request.h"
#include "key/key_changes.h"
#include "sync/feed_fence.h"
#include "sync/rebuilder.h"

namespace keysieve {

class ManualClock final : public Clock {
 public:
  // No two readings are equal.
  TimePoint Now() const override { return TimePoint(elapsed_ += Duration(1)); }
  WallTime WallNow() const override { return WallTime(elapsed_); }
  void Advance(Duration duration) { elapsed_ += duration; }

 private:
  mutable Duration elapsed_ = std::chrono::hours(24 * 365);
};

class ManualExecutor final : public Executor {
 public:
  void Post(std::function<void()> task) override { tasks_.push_back(std::move(task)); }
  bool RunOne();
  void RunAll();

 private:
  std::deque<std::function<void()>> tasks_;
};

// To the query guard, the table is t in this session. Its key is id, or (shop, id).
inline constexpr std::string_view kFakeSession = "sqlite 0 0 fake.db";

// A table and its change log.
class FakeDatabase final : public ChangeFeed {
 public:
  explicit FakeDatabase(KeyCodec codec) { ChangeKeyType(std::move(codec)); }

  // An insert or an update; a delete. Unless keys are `unique`, each `place` holds one of their
  // rows.
  void Put(const std::string& key, const std::string& row, int place = 0, bool matches = true);
  void Erase(const std::string& key, int place = 0);
  // Drops the rows whose keys are malformed for the new type. Reads and scans of the old one fail.
  void ChangeKeyType(KeyCodec codec);
  // The first matching row that the database's own = finds now.
  std::optional<std::string> RowOf(const std::string& key) const;
  const KeyCodec& codec() const { return source_->codec(); }
  // Hands the sink the oldest change that it has not had.
  bool DeliverOne();
  // Drops the changes that were not delivered, and tells the sink.
  void LoseChanges();
  void ForgetChanges() { delivered_ += std::exchange(log_, {}).size(); }  // And does not tell it.

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& sink) override;
  void Unfollow(ChangeSink& /*sink*/) override { sink_ = nullptr; }
  Status CatchUp(Duration timeout) override;

  bool unique = true;
  bool conditional = false;  // Then a row may not match.
  std::string condition;     // As the query guard sees it.
  bool reads_fail = false;
  bool reads_lag = false;           // They reach a replica that has no rows yet, and say so.
  size_t rows_per_read = SIZE_MAX;  // As if they were large.
  bool scans_fail = false;
  bool feed_down = false;
  bool fence_skips_the_feed = false;  // A broken product, to show that tests can fail.
  std::vector<std::string> unsettled;
  std::function<void()> meanwhile = [] {};  // Runs inside scans, ranges and fences.
  // The database's own =, as a normal form. By default it is the codec's id.
  std::function<std::string(const std::string&)> identity;
  std::vector<size_t> reads;  // The keys in each statement.
  int ranges = 0;             // That were read.

 private:
  class Table;
  struct SchemaChange {};
  struct Rows {
    std::optional<std::string> First() const;

    Key key;
    std::map<int, std::optional<std::string>> by_place;  // Empty for one that does not match.
  };

  Key KeyOf(const std::string& text) const;
  std::string IdentityOf(const std::string& text) const;

  std::shared_ptr<Source> source_;
  std::map<std::string, Rows> rows_;
  std::deque<std::variant<KeyChanges, SchemaChange>> log_;
  uint64_t delivered_ = 0;
  ChangeSink* sink_ = nullptr;
};

enum class Way { kLookup, kFreshLookup, kCheck, kRehearsedCheck };

// A lookup or a check that has been started.
struct Asked {
  // A check's are "absent" and "maybe", by the filter.
  std::vector<Answer> answers() const;

  std::shared_ptr<Request> request;
};

// Runs tasks, and takes a `step` each millisecond.
void RunUntilAnswered(const Asked& asked, ManualExecutor& executor, ManualClock& clock,
                      const std::function<void()>& step);

struct World {
  explicit World(GuardOptions options = {}, const BudgetOptions& budget_options = {},
                 KeyCodec codec = KeyCodec(KeyType::kInteger), SharedCache* shared = nullptr);

  // Its answers stay pending until the world moves.
  std::shared_ptr<Asked> Ask(const std::vector<std::string>& keys, Way way = Way::kLookup);
  // Sends the next batch's read, and holds its result.
  std::optional<FinishedRead> StartRead();
  void RunTasks() { executor.RunAll(); }
  // Runs reads, fences and tasks until it is answered.
  void Finish(const Asked& asked);
  Answer Get(const std::string& key, Way way = Way::kLookup);
  // A key that is absent and that the filter lets through.
  std::string FalsePositive();

  ManualClock clock;
  FakeDatabase db;
  FeedFence fence{db, {}, clock};
  NoFence no_fence;
  CacheMemory memory{SieveCache(1 << 20), SieveCache(1 << 20, SieveCache::Usually::kMissed)};
  Budget budget;
  std::shared_ptr<Guard> guard;
  Rebuilder rebuilder;
  ManualExecutor executor;
};

// "found ROW by STEP", "absent by STEP" and so on.
std::string Describe(const Answer& answer);

}  // namespace keysieve

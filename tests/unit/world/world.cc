#include "world.h"

#include <algorithm>
#include <stdexcept>

#include "base/log.h"
#include "base/text.h"
#include "guard/check.h"
#include "guard/lookup.h"

namespace keysieve {

bool ManualExecutor::RunOne() {
  if (tasks_.empty()) return false;
  const auto task = std::move(tasks_.front());
  tasks_.pop_front();
  task();
  return true;
}

void ManualExecutor::RunAll() {
  while (RunOne()) {
  }
}

void RunUntilAnswered(const Asked& asked, ManualExecutor& executor, ManualClock& clock,
                      const std::function<void()>& step) {
  for (int round = 0; executor.RunAll(), !asked.request->finished(); ++round) {
    if (round == 10'000) throw std::logic_error("the lookup never finishes");
    clock.Advance(std::chrono::milliseconds(1));
    step();
  }
}

// The table under one schema.
class FakeDatabase::Table final : public Source {
 public:
  Table(FakeDatabase& db, KeyCodec codec) : db_(db), codec_(std::move(codec)) {}

  const KeyCodec& codec() const override { return codec_; }
  const std::string& schema() const override { return schema_; }
  const std::string& origin() const override { return origin_; }

  std::vector<NamedTable> TablesNamed(std::string_view /*name*/) const override {
    NamedTable table{"fake.db", "main", "t", true, {{"id"}}, db_.condition};
    if (codec_.parts().size() > 1) table.key = {{"shop"}, {"id"}};
    return {table};
  }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    db_.reads.push_back(keys.size());
    if (db_.reads_fail || outdated()) return Error{"the read failed"};
    if (db_.reads_lag) return ReadResult{.may_lack_rows = Error{"it is a replica"}};
    ReadResult result{.unsettled = db_.unsettled};
    for (const Key& key : keys) {
      result.cut_short = result.rows.size() == db_.rows_per_read;
      if (result.cut_short) break;
      const auto row = db_.rows_.find(db_.IdentityOf(key.spelling));
      if (row != db_.rows_.end()) Add(row->second, result);
    }
    return result;
  }

  bool has_ranges() const override { return db_.unique; }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    ++db_.ranges;
    if (db_.reads_fail || outdated()) return Error{"the read failed"};
    ReadResult result{.unsettled = db_.unsettled};
    auto row = after ? db_.rows_.upper_bound(db_.IdentityOf(after->spelling)) : db_.rows_.begin();
    for (; row != db_.rows_.end() && result.rows.size() < limit && !result.cut_short; ++row) {
      Add(row->second, result);
      result.cut_short = result.rows.size() == db_.rows_per_read;
    }
    db_.meanwhile();
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override { return db_.rows_.size(); }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    uint64_t count = 0;
    for (auto row = db_.rows_.begin(); row != db_.rows_.end() && !outdated(); ++count) {
      const std::string position = row->first;
      if (row->second.First() && !visit({&row->second.key, 1})) break;
      db_.meanwhile();
      row = db_.rows_.upper_bound(position);
    }
    if (db_.scans_fail || outdated()) return Error{"the scan failed"};
    return count;
  }

 private:
  static void Add(const Rows& rows, ReadResult& result) {
    if (const auto first = rows.First()) result.rows.push_back({rows.key, *first});
  }
  bool outdated() const { return db_.source_.get() != this; }

  FakeDatabase& db_;
  const KeyCodec codec_;
  const std::string schema_ = Cat("schema ", db_.delivered_ + db_.log_.size());
  const std::string origin_ = "fake";
};

Key FakeDatabase::KeyOf(const std::string& text) const {
  Key key;
  if (!codec().Parse(text, key).ok()) throw std::invalid_argument(text);
  return key;
}

std::string FakeDatabase::IdentityOf(const std::string& text) const {
  return identity ? identity(text) : KeyOf(text).id;
}

std::optional<std::string> FakeDatabase::Rows::First() const {
  for (const auto& [place, row] : by_place) {
    if (row) return row;
  }
  return std::nullopt;
}

void FakeDatabase::Put(const std::string& key, const std::string& row, int place, bool matches) {
  Rows& rows = rows_.try_emplace(IdentityOf(key), Rows{KeyOf(key)}).first->second;
  KeyChanges logged(unique);
  if (rows.by_place.insert_or_assign(place, matches ? std::optional(row) : std::nullopt).second) {
    logged.Add({Change::Kind::kInsert, rows.key});
  } else {
    logged.AddUpdate(rows.key, conditional);
  }
  log_.emplace_back(std::move(logged));
}

void FakeDatabase::Erase(const std::string& key, int place) {
  const auto rows = rows_.find(IdentityOf(key));
  if (rows == rows_.end() || rows->second.by_place.erase(place) == 0) return;
  KeyChanges logged(unique);
  logged.Add({Change::Kind::kDelete, rows->second.key});
  log_.emplace_back(std::move(logged));
  if (rows->second.by_place.empty()) rows_.erase(rows);
}

void FakeDatabase::ChangeKeyType(KeyCodec codec) {
  log_.emplace_back(SchemaChange());
  source_ = std::make_shared<Table>(*this, std::move(codec));
  for (const auto& [id, row] : std::exchange(rows_, {})) {
    if (Key key; source_->codec().Parse(row.key.spelling, key).ok()) {
      rows_.try_emplace(IdentityOf(key.spelling), Rows{key, row.by_place});
    }
  }
}

std::optional<std::string> FakeDatabase::RowOf(const std::string& key) const {
  if (Key parsed; !codec().Parse(key, parsed).ok()) return std::nullopt;
  const auto row = rows_.find(IdentityOf(key));
  return row == rows_.end() ? std::nullopt : row->second.First();
}

bool FakeDatabase::DeliverOne() {
  if (log_.empty() || feed_down) return false;
  const auto entry = std::move(log_.front());
  log_.pop_front();
  ++delivered_;
  if (sink_ == nullptr) return true;
  if (const auto* changes = std::get_if<KeyChanges>(&entry)) {
    changes->DeliverTo(*sink_);
    sink_->OnPosition({1, delivered_});
  } else {
    std::exchange(sink_, nullptr)->OnGap("the table was altered");
  }
  return true;
}

void FakeDatabase::LoseChanges() {
  ForgetChanges();
  if (sink_ != nullptr) std::exchange(sink_, nullptr)->OnGap("the log was purged");
}

Result<std::shared_ptr<Source>> FakeDatabase::Follow(const TableSpec& /*spec*/, ChangeSink& sink) {
  // As the real feeds do, it reports a change of schema before it hands out the new one.
  while (sink_ != nullptr &&
         std::ranges::any_of(log_, [](const auto& entry) { return entry.index() == 1; })) {
    if (!DeliverOne()) return Error{"the feed is down"};
  }
  if (sink_ == nullptr) ForgetChanges();
  sink_ = &sink;
  sink.OnPosition({1, delivered_});
  return source_;
}

Status FakeDatabase::CatchUp(Duration /*timeout*/) {
  if (feed_down) return Error{"the feed is down"};
  while (!fence_skips_the_feed && DeliverOne()) {
  }
  meanwhile();
  return {};
}

World::World(GuardOptions options, const BudgetOptions& budget_options, KeyCodec codec,
             SharedCache* shared)
    : db(std::move(codec)),
      budget(budget_options, clock),
      guard([&] {
        if (options.table.key.empty()) options.table.key = {"id"};
        Fence& used = options.consistency == Consistency::kNoFeed ? static_cast<Fence&>(no_fence)
                                                                  : static_cast<Fence&>(fence);
        return std::make_shared<Guard>(std::move(options),
                                       GuardContext{clock, used, budget, memory, shared});
      }()),
      rebuilder(*guard, db, {}) {
  SetLogLevel(LogLevel::kError);
  if (!rebuilder.Attach().ok()) throw std::logic_error("cannot attach");
}

std::vector<Answer> Asked::answers() const {
  if (const auto* lookup = dynamic_cast<const Lookup*>(request.get())) {
    return {lookup->answers().begin(), lookup->answers().end()};
  }
  std::vector<Answer> answers(request->size());
  for (size_t i = 0; request->finished() && i < answers.size(); ++i) {
    const bool maybe = static_cast<const Check&>(*request).may_exist()[i] != 0;
    answers[i].outcome = maybe ? Outcome::kMaybe : Outcome::kAbsent;
  }
  return answers;
}

std::shared_ptr<Asked> World::Ask(const std::vector<std::string>& keys, Way way) {
  const auto lookup = std::make_shared<Lookup>(guard, executor);
  if (way == Way::kFreshLookup) lookup->RequireFresh();
  std::shared_ptr<Request> request = lookup;
  if (way == Way::kCheck || way == Way::kRehearsedCheck) {
    const auto check = std::make_shared<Check>(guard, executor);
    if (way == Way::kRehearsedCheck) check->Rehearse();
    request = check;
  }
  for (const std::string& key : keys) {
    if (!request->AddKey(key).ok()) throw std::invalid_argument(key);
  }
  request->Start();
  return std::make_shared<Asked>(Asked{request});
}

std::optional<FinishedRead> World::StartRead() {
  Flights batch = budget.TryTake();
  if (batch.empty()) return std::nullopt;
  return ReadBatch(std::move(batch), clock);
}

void World::Finish(const Asked& asked) {
  RunUntilAnswered(asked, executor, clock, [this] {
    if (auto read = StartRead()) {
      CompleteBatch(std::move(*read), budget);
    } else {
      fence.Send();
    }
  });
}

Answer World::Get(const std::string& key, Way way) {
  const auto lookup = Ask({key}, way);
  Finish(*lookup);
  return lookup->answers()[0];
}

std::string World::FalsePositive() {
  for (int64_t id = 1'000'000;; ++id) {
    const Key key = KeyCodec::FromSigned(id);
    uint8_t maybe = 0;
    guard->trust().view()->generation->MayContain({&key, 1}, &maybe);
    if (maybe != 0) return key.spelling;
  }
}

std::string Describe(const Answer& answer) {
  if (answer.outcome == Outcome::kPending) return "pending";
  return Cat(kOutcomeNames[static_cast<size_t>(answer.outcome)],
             answer.outcome == Outcome::kFound ? Cat(" ", *answer.text) : "", " by ",
             kStepNames[static_cast<size_t>(answer.step)], answer.stale ? ", stale" : "");
}

}  // namespace keysieve

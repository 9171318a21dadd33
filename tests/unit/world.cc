#include "world.h"

#include <algorithm>
#include <stdexcept>

#include "base/log.h"
#include "base/text.h"

namespace keysieve {

bool ManualExecutor::RunOne() {
  if (tasks_.empty()) return false;
  const auto task = std::move(tasks_.front());
  tasks_.pop_front();
  task();
  return true;
}

Key FakeDatabase::KeyOf(const std::string& text) const {
  Key key;
  if (!codec_.Parse(text, key).ok()) throw std::invalid_argument(text);
  return key;
}

std::string FakeDatabase::IdentityOf(const std::string& text) const {
  return identity ? identity(text) : KeyOf(text).id;
}

void FakeDatabase::Put(const std::string& key, const std::string& row) {
  const auto [stored, inserted] = rows_.try_emplace(IdentityOf(key), KeyOf(key), row);
  stored->second.second = row;
  log_.push_back({inserted ? Change::Kind::kInsert : Change::Kind::kUpdate, stored->second.first});
}

void FakeDatabase::Erase(const std::string& key) {
  if (auto erased = rows_.extract(IdentityOf(key))) {
    log_.push_back({Change::Kind::kDelete, erased.mapped().first});
  }
}

bool FakeDatabase::DeliverOne() {
  if (log_.empty() || feed_down) return false;
  if (sink_ != nullptr) sink_->OnChanges({&log_.front(), 1});
  log_.pop_front();
  return true;
}

void FakeDatabase::LoseChanges() {
  log_.clear();
  if (sink_ != nullptr) std::exchange(sink_, nullptr)->OnGap("the log was purged");
}

Result<ReadResult> FakeDatabase::Read(std::span<const Key> keys) {
  reads.push_back(keys.size());
  if (reads_fail) return Error{"the read failed"};
  ReadResult result{.unsettled = unsettled};
  for (const Key& key : keys) {
    const auto row = rows_.find(IdentityOf(key.spelling));
    if (row != rows_.end()) result.rows.push_back({row->second.first, row->second.second});
  }
  return result;
}

Result<uint64_t> FakeDatabase::Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) {
  uint64_t count = 0;
  for (auto row = rows_.begin(); row != rows_.end(); ++count) {
    const std::string position = row->first;
    if (!visit({&row->second.first, 1})) break;
    meanwhile();
    row = rows_.upper_bound(position);
  }
  if (scans_fail) return Error{"the scan failed"};
  return count;
}

Result<std::shared_ptr<Source>> FakeDatabase::Follow(const TableSpec& /*spec*/, ChangeSink& sink) {
  if (sink_ == nullptr) log_.clear();
  sink_ = &sink;
  return std::shared_ptr<Source>(this, [](Source*) {});
}

Status FakeDatabase::CatchUp(Duration /*timeout*/) {
  if (feed_down) return Error{"the feed is down"};
  while (!fence_skips_the_feed && DeliverOne()) {
  }
  meanwhile();
  return {};
}

World::World(GuardOptions options, const BudgetOptions& budget_options, KeyCodec codec)
    : db(std::move(codec)),
      budget(budget_options, clock),
      guard([&] {
        Fence& used = options.consistency == Consistency::kNoFeed ? static_cast<Fence&>(no_fence)
                                                                  : static_cast<Fence&>(fence);
        return std::make_shared<Guard>(std::move(options),
                                       GuardContext{clock, used, budget, memory});
      }()),
      rebuilder(*guard, db) {
  SetLogLevel(LogLevel::kError);
  if (!rebuilder.Attach().ok()) throw std::logic_error("cannot attach");
}

std::shared_ptr<Lookup> World::Ask(const std::vector<std::string>& keys, Lookup::Kind kind) {
  auto lookup = std::make_shared<Lookup>(guard, kind, executor);
  for (const std::string& key : keys) {
    if (!lookup->AddKey(key).ok()) throw std::invalid_argument(key);
  }
  lookup->Start();
  return lookup;
}

std::optional<FinishedRead> World::StartRead() {
  Flights batch = budget.TryTake();
  if (batch.empty()) return std::nullopt;
  return ReadBatch(std::move(batch), clock);
}

void World::RunTasks() {
  while (executor.RunOne()) {
  }
}

void World::Finish(const Lookup& lookup) {
  for (int round = 0; RunTasks(), !Finished(lookup); ++round) {
    if (round == 10'000) throw std::logic_error("the lookup never finishes");
    clock.Advance(std::chrono::milliseconds(1));
    if (auto read = StartRead()) {
      CompleteBatch(std::move(*read), budget);
    } else {
      fence.Send();
    }
  }
}

Answer World::Get(const std::string& key, Lookup::Kind kind) {
  const auto lookup = Ask({key}, kind);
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

bool Finished(const Lookup& lookup) {
  return std::ranges::count(lookup.answers(), Outcome::kPending, &Answer::outcome) == 0;
}

std::string Describe(const Answer& answer) {
  if (answer.outcome == Outcome::kPending) return "pending";
  return Cat(kOutcomeNames[static_cast<size_t>(answer.outcome)],
             answer.outcome == Outcome::kFound ? " " + *answer.text : "", " by ",
             kStepNames[static_cast<size_t>(answer.step)], answer.stale ? ", stale" : "");
}

}  // namespace keysieve

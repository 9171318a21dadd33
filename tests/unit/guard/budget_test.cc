#include <gtest/gtest.h>

#include "base/text.h"
#include "guard/lookup.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

TEST(Budget, MissesThatWaitTogetherShareAStatement) {
  World world({}, {.max_batch = 3});
  world.Ask({"1"});
  world.Ask({"2", "3"});
  world.Finish(*world.Ask({"4"}));
  EXPECT_EQ(world.db.reads, (std::vector<size_t>{3, 1}));
}

TEST(Budget, AClientThatIsAloneNeverWaitsForOtherKeys) {
  World world({}, {.gathering = 1h});
  for (int i = 0; i < 5; ++i) {
    world.Ask({Cat(i), Cat(i + 10)});
    CompleteBatch(world.StartRead().value(), world.budget);
  }
  EXPECT_EQ(world.db.reads, std::vector<size_t>(5, 2));
}

TEST(Budget, InACrowdAStatementGathersKeysUntilItIsFullOrTheTimeIsUp) {
  World world({}, {.max_batch = 3, .gathering = 1ms});
  world.Ask({"1"});
  world.Ask({"2"});
  CompleteBatch(world.StartRead().value(), world.budget);
  world.Ask({"3"});
  EXPECT_FALSE(world.StartRead());
  world.Ask({"4", "5"});
  CompleteBatch(world.StartRead().value(), world.budget);
  world.Ask({"6"});
  EXPECT_FALSE(world.StartRead());
  world.clock.Advance(1ms);
  CompleteBatch(world.StartRead().value(), world.budget);
  EXPECT_EQ(world.db.reads, (std::vector<size_t>{2, 3, 1}));
}

TEST(Budget, CapsConcurrentReads) {
  World world({}, {.connections = 2, .max_batch = 1});
  world.Ask({"1", "2", "3"});
  auto first = world.StartRead();
  const auto second = world.StartRead();
  EXPECT_TRUE(second);
  EXPECT_FALSE(world.StartRead());
  CompleteBatch(std::move(first).value(), world.budget);
  EXPECT_TRUE(world.StartRead());
}

TEST(Budget, CapsStatementsASecond) {
  World world({}, {.reads_per_second = 100, .max_batch = 1});
  for (int i = 0; i < 1000; ++i) {
    world.Ask({Cat(i)});
    if (auto read = world.StartRead()) CompleteBatch(std::move(*read), world.budget);
    world.clock.Advance(1ms);
  }
  EXPECT_NEAR(static_cast<double>(world.db.reads.size()), 100, 2);
}

TEST(Budget, ShedsWhatWaitsTooLong) {
  World world({}, {.max_wait = 1s});
  const auto lookup = world.Ask({"1"});
  world.clock.Advance(2s);
  world.Finish(*lookup);
  EXPECT_EQ(Describe(lookup->answers()[0]), "unavailable by shed");
  EXPECT_TRUE(world.db.reads.empty());
}

TEST(Budget, ShedsOnTimeThoughNoReaderComesBack) {
  World world({}, {.connections = 1, .max_wait = 1s});
  world.Ask({"1"});
  const auto stuck = world.StartRead();
  const auto lookup = world.Ask({"2"});
  world.clock.Advance(2s);
  world.budget.Expire();
  world.RunTasks();
  EXPECT_EQ(Describe(lookup->answers()[0]), "unavailable by shed");
}

TEST(Budget, KeysThatAReadLeftOutAreReadAgainInSmallerBatches) {
  World world;
  for (const char* key : {"1", "2", "3", "4", "5"}) world.db.Put(key, "row");
  world.db.rows_per_read = 2;
  const auto lookup = world.Ask({"1", "2", "3", "4", "5", "6"});
  world.Finish(*lookup);
  EXPECT_EQ(Describe(lookup->answers()[4]), "found row by database");
  EXPECT_EQ(Describe(lookup->answers()[5]), "absent by database");
  EXPECT_EQ(world.db.reads, (std::vector<size_t>{6, 2, 2}));
}

TEST(Budget, BatchesGrowAgainWhileKeysAreAbsent) {
  World world({.filter = std::nullopt});
  world.db.Put("1", "row");
  world.db.rows_per_read = 1;
  world.Finish(*world.Ask({"1", "2", "3", "4", "5", "6", "7", "8"}));
  EXPECT_EQ(world.db.reads, (std::vector<size_t>{8, 1, 2, 4}));
}

// A world, and another guard that shares its budget.
struct TwoGuards : World {
  explicit TwoGuards(const BudgetOptions& options) : World({}, options) {
    budget.SetUsers(2, /*has_shards=*/false);
    other->trust().Adopt(*other_db.Follow({}, other->trust()));
  }
  void AskOther(const std::string& key) {
    const auto lookup = std::make_shared<Lookup>(other, executor);
    ASSERT_TRUE(lookup->AddKey(key).ok());
    lookup->Start();
  }
  // Starts all the reads that may go.
  std::vector<FinishedRead> StartReads() {
    std::vector<FinishedRead> started;
    while (auto read = StartRead()) started.push_back(std::move(*read));
    return started;
  }

  FakeDatabase other_db{KeyCodec(KeyType::kInteger)};
  std::shared_ptr<Guard> other = std::make_shared<Guard>(GuardOptions(), guard->context());
};

TEST(Budget, AGuardLeavesConnectionsForTheOthersAndMoreOnceItsReadsFail) {
  TwoGuards world({.connections = 8, .max_batch = 1});
  world.db.reads_fail = true;
  for (int i = 0; i < 20; ++i) world.Ask({Cat(i)});
  auto stuck = world.StartReads();
  EXPECT_EQ(stuck.size(), 4);
  world.AskOther("1");
  CompleteBatch(world.StartRead().value(), world.budget);
  EXPECT_EQ(world.other_db.reads.size(), 1);

  for (FinishedRead& read : stuck) CompleteBatch(std::move(read), world.budget);
  EXPECT_EQ(world.StartReads().size(), 1);
}

TEST(Budget, AFloodAtOneGuardNeitherDelaysNorShedsTheKeysOfAnother) {
  TwoGuards world({.max_queued = 10, .max_batch = 1});
  for (int i = 0; i < 20; ++i) world.Ask({Cat(i)});
  world.AskOther("1");
  for (int i = 0; i < 2; ++i) CompleteBatch(world.StartRead().value(), world.budget);
  EXPECT_EQ(world.other_db.reads.size(), 1);
}

TEST(Budget, TheShardsOfOneGuardShareItsTurnsAndItsConnections) {
  TwoGuards world({.connections = 8, .max_queued = 10});
  const auto caches = world.guard->trust().view()->caches;
  std::deque<FakeDatabase> shards;
  for (int i = 0; i < 20; ++i) {
    const auto source =
        *shards.emplace_back(KeyCodec(KeyType::kInteger)).Follow({}, world.guard->trust());
    world.budget.Submit(
        {caches->StartUnlisted(KeyCodec::FromSigned(1), source, Priority::kNormal, [](auto&&) {})});
  }
  for (const char* key : {"1", "2"}) world.AskOther(key);
  const auto started = world.StartReads();
  EXPECT_EQ(started.size(), 5);
  EXPECT_EQ(started[1].flights.size(), 2);
  EXPECT_EQ(world.other_db.reads, std::vector<size_t>{2});
}

TEST(Budget, WhileUntrustedRealKeysComeBeforeThoseTheStaleFilterRejects) {
  World world({}, {.max_queued = 3});
  world.db.Put("7", "row");
  world.rebuilder.Step();
  world.db.LoseChanges();
  const auto attack = world.Ask({"101", "102", "103"});
  const auto real = world.Ask({"7"});
  CompleteBatch(world.StartRead().value(), world.budget);
  world.RunTasks();
  EXPECT_EQ(Describe(real->answers()[0]), "found row by database");
  EXPECT_EQ(Describe(attack->answers()[0]), "pending");
  EXPECT_EQ(Describe(attack->answers()[2]), "unavailable by shed");
}

}  // namespace
}  // namespace keysieve

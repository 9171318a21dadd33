#include <gtest/gtest.h>

#include "base/text.h"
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

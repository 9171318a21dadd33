#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "shard_world.h"
#include "sync/auditor.h"
#include "sync/learner.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Key 7 is in b's t0, as row 70.
struct BuiltWorld : ShardWorld {
  explicit BuiltWorld(GuardOptions options = {}, bool unique = true)
      : ShardWorld(std::move(options), unique) {
    b.server.Insert("t0", 7, 70);
    rebuilder.Step();
    SendFences();
    a.server.scans = b.server.scans = {};
  }

  void MoveTheRowToA() {
    a.server.Insert("t1", 7, 70);
    b.server.Erase("t0", 7, 70);
  }
};

TEST(Shards, ALookupReadsOnlyTheShardWithItsKey) {
  BuiltWorld world;
  EXPECT_EQ(Describe(world.Get(7)), "found 70 by database");
  EXPECT_EQ(Describe(world.Get(8)), "absent by filter");
  EXPECT_THAT(world.a.server.reads, IsEmpty());
  EXPECT_THAT(world.b.server.reads, ElementsAre("t0"));
}

TEST(Shards, ARowThatMovesAwayFromTheSearchIsFound) {
  BuiltWorld world;
  const auto asked = world.Ask(7);
  world.SendFences();  // Which are later than the lookup, and do not have the move.
  world.MoveTheRowToA();
  world.Read(world.b);
  world.RunTasks();
  EXPECT_EQ(Describe(asked->answers()[0]), "pending");
  world.Finish(*asked);
  EXPECT_EQ(Describe(asked->answers()[0]), "found 70 by database");
}

TEST(Shards, ARowThatMovesBetweenTheReadsOfTwoShardsIsFound) {
  BuiltWorld world;
  world.a.server.Insert("t1", 7, 70);
  world.a.server.Erase("t1", 7, 70);
  world.SendFences();
  const auto asked = world.Ask(7);
  world.Read(world.a);
  world.MoveTheRowToA();
  world.Read(world.b);
  world.Finish(*asked);
  EXPECT_EQ(Describe(asked->answers()[0]), "found 70 by database");
}

TEST(Shards, ARowWhoseMoveWasLoggedBeforeTheSearchIsFound) {
  BuiltWorld world;
  world.a.server.Insert("t1", 7, 70, /*prepared=*/true);
  world.SendFences();
  const auto asked = world.Ask(7);
  world.Read(world.a);
  world.a.server.CommitPrepared();
  world.b.server.Erase("t0", 7, 70);
  world.Read(world.b);
  world.Finish(*asked);
  EXPECT_EQ(Describe(asked->answers()[0]), "found 70 by database");
}

TEST(Shards, ARowThatMovesPastARebuildIsNotDenied) {
  BuiltWorld world({.consistency = Consistency::kBounded});
  world.b.server.meanwhile = [&, moved = false]() mutable {
    if (!std::exchange(moved, true)) world.MoveTheRowToA();
  };
  world.rebuilder.Request();
  world.rebuilder.Step();
  EXPECT_EQ(Describe(world.Get(7, Way::kCheck)), "maybe by filter");
}

TEST(Shards, ARowOfANewTableIsFoundBeforeItsScan) {
  BuiltWorld world;
  world.a.server.Create("t2");
  world.a.server.Insert("t2", 9, 90);
  EXPECT_EQ(Describe(world.Get(9, Way::kCheck)), "maybe by filter");
  EXPECT_EQ(Describe(world.Get(9)), "found 90 by database");
  EXPECT_EQ(Describe(world.Get(8)), "absent by database");
  EXPECT_THAT(world.a.server.reads, ElementsAre("t2", "t2"));

  world.rebuilder.Step();
  EXPECT_THAT(world.a.server.scans, ElementsAre("t2"));
  EXPECT_THAT(world.b.server.scans, IsEmpty());
  EXPECT_EQ(Describe(world.Get(8)), "absent by filter");
}

TEST(Shards, AGapInOneShardDoesNotVoidABuildOfAll) {
  BuiltWorld world;
  world.b.server.meanwhile = [&, altered = false]() mutable {
    if (!std::exchange(altered, true)) world.a.server.Alter("t0");
    world.SendFences();
  };
  world.rebuilder.Request();
  while (world.rebuilder.Step()) {
  }
  EXPECT_EQ(world.guard.status().state, TrustState::kTrusted);
  EXPECT_THAT(world.a.server.scans, ElementsAre("t0", "t1", "t0"));
  EXPECT_THAT(world.b.server.scans, ElementsAre("t0", "t1"));
}

TEST(Shards, WithAServerDownOnlyRowsElsewhereAreAnswered) {
  BuiltWorld world;
  world.a.server.down = true;
  world.SendFences();
  EXPECT_EQ(Describe(world.Get(7)), "found 70 by database");
  EXPECT_EQ(Describe(world.Get(8, Way::kCheck)), "maybe by filter");
  const Answer unknown = world.Get(8);
  EXPECT_EQ(unknown.outcome, Outcome::kUnavailable);
  EXPECT_THAT(std::string(*unknown.text), HasSubstr("database a: the server is down"));
  EXPECT_THAT(world.b.server.reads, ElementsAre("t0"));
}

TEST(Shards, AListIsWholeOrRefused) {
  BuiltWorld world({.table = {.all_rows = true, .max_rows = 3}, .ttl = 0s}, /*unique=*/false);
  world.a.server.Insert("t0", 7, 71);
  world.a.server.Insert("t1", 7, 69);
  EXPECT_EQ(Describe(world.Get(7)), "found [69,70,71] by database");
  world.b.server.Insert("t1", 7, 72);
  EXPECT_THAT(std::string(*world.Get(7).text), HasSubstr("more than 3 rows"));
  world.a.server.down = true;
  EXPECT_THAT(std::string(*world.Get(7).text), HasSubstr("the server is down"));
}

TEST(Shards, TheAuditReadsOneShardOfEachDatabaseARoundAndFindsAHiddenRow) {
  BuiltWorld world;
  Auditor auditor(world.guard, world.rebuilder);
  world.a.server.tables["t1"].emplace(9, 90);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Describe(world.Get(9)), "absent by filter");
    world.clock.Advance(1s);
    for (int step = 0; step < 4; ++step) {
      auditor.Step();
      world.Read(world.a);
      world.Read(world.b);
      world.SendFences();
    }
  }
  EXPECT_THAT(world.a.server.reads, ElementsAre("t0", "t1"));
  EXPECT_EQ(world.guard.tally().audit_misses.Sum(), 1);
  EXPECT_EQ(Describe(world.Get(9)), "found 90 by database");
}

TEST(Shards, LearningKeysThatExistTakesOneStatementOfEachDatabase) {
  BuiltWorld world;
  for (int key = 100; key < 140; ++key)
    (key % 2 == 0 ? world.a : world.b).server.Insert(Cat("t", key / 2 % 2), key, key);
  world.SendFences();
  for (int key = 200; key < 280; ++key) world.Get(key / 2, Way::kCheck);
  Learner(world.made.guard).Step();
  for (int i = 0; i < 4; ++i) {
    world.Read(world.a);
    world.Read(world.b);
  }
  EXPECT_EQ(world.a.server.reads.size(), 1);
  EXPECT_EQ(world.b.server.reads.size(), 1);
}

TEST(Shards, ALookupDoesNotShareTheFateOfALearnersRead) {
  BuiltWorld world;
  for (int key = 100; key < 104; ++key) world.a.server.Insert(Cat("t", key % 2), key, key);
  world.SendFences();
  const auto view = world.guard.trust().view();
  Flights cheap;
  for (int key = 100; key < 104; ++key) {
    cheap.push_back(view->caches
                        ->JoinOrStart(KeyCodec::FromSigned(key), view->source, Priority::kIfCheap,
                                      true, [](auto&&) {})
                        .started);
  }
  const auto asked = world.Ask(101);
  world.guard.router().Read(std::move(cheap));
  world.Finish(*asked);
  EXPECT_EQ(Describe(asked->answers()[0]), "found 101 by database");
}

TEST(Shards, ScatteredKeysTakeFewStrayReadsAndPatternedOnesNoMemory) {
  constexpr int kTables = 100;
  constexpr int kKeys = 20'000;
  for (const bool scattered : {false, true}) {
    ShardWorld world;
    std::mt19937 random(1);
    for (int table = 0; table < kTables; ++table) world.a.server.Create(Cat("t", table));
    for (int i = 0; i < kKeys; ++i)
      world.a.server.tables[Cat("t", (scattered ? random() : i) % kTables)].emplace(
          i + i / 300 * 100, i);
    world.rebuilder.Step();
    for (int i = 0; i < 2000; ++i)
      ASSERT_EQ(Describe(world.Get(i + i / 300 * 100)), Cat("found ", i, " by database"));
    const uint64_t bytes = world.made.router.shards().report().routing_bytes;
    EXPECT_LE(world.a.server.reads.size(), scattered ? 2100 : 2000);
    EXPECT_LE(bytes, scattered ? 3 * kKeys : 0);
  }
}

TEST(Progression, HoldsEveryNumberThatItWasGiven) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const uint64_t step = 1 + random() % 12;
    const uint64_t start = round % 2 == 0 ? random() % 40 : UINT64_MAX - 200;
    std::array<Progression, 2> two;
    std::array<std::set<uint64_t>, 2> given;
    for (size_t i = 0; i < 6; ++i) {
      const uint64_t number = start + i % 2 * (round % 5) + step * (random() % 30);
      two[i % 2].Add(number);
      given[i % 2].insert(number);
    }
    for (const uint64_t number : given[0]) {
      ASSERT_TRUE(two[0].Contains(number));
      ASSERT_TRUE(!given[1].contains(number) || two[0].MayOverlap(two[1]));
    }
  }
}

}  // namespace
}  // namespace keysieve

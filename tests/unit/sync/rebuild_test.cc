#include <gtest/gtest.h>

#include "base/text.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

struct Built : World {
  explicit Built(int rows, GuardOptions options = {}) : World(std::move(options)) {
    Insert(0, rows);
    rebuilder.Step();
  }
  void Insert(int first, int end) {
    for (int i = first; i < end; ++i) db.Put(Cat(i), "row");
    fence.Send();
  }
  uint64_t Seed() { return guard->trust().view()->generation->keys()->record().filter->seed(); }
};

TEST(Rebuild, SizesTheFilterWithHeadroom) {
  Built world(2000);
  EXPECT_EQ(world.guard->status().keys, 2000);
  EXPECT_EQ(world.guard->status().capacity, 2600);
  EXPECT_FALSE(world.rebuilder.Step());
}

TEST(Rebuild, OnRequestWithANewSeed) {
  Built world(10);
  const uint64_t seed = world.Seed();
  world.rebuilder.Request();
  EXPECT_TRUE(world.rebuilder.Step());
  EXPECT_EQ(world.guard->status().generation, 2);
  EXPECT_NE(world.Seed(), seed);
}

TEST(Rebuild, WhenTheFilterPassesItsCapacity) {
  Built world(2000);
  world.Insert(2000, 2600);
  EXPECT_FALSE(world.rebuilder.Step());
  world.Insert(2600, 2700);
  EXPECT_TRUE(world.rebuilder.Step());
  EXPECT_EQ(world.guard->status().capacity, 3510);
}

TEST(Rebuild, WhenDeletedKeysPassAFifth) {
  Built world(2000);
  for (int i = 0; i < 520; ++i) world.db.Erase(Cat(i));
  world.fence.Send();
  EXPECT_FALSE(world.rebuilder.Step());
  world.db.Erase("520");
  world.fence.Send();
  EXPECT_TRUE(world.rebuilder.Step());
  EXPECT_EQ(world.guard->status().keys, 1479);
}

TEST(Rebuild, ChurnIsGivenRoomAndCausesFewScans) {
  Built world(1000);
  int builds = 0;
  for (int first = 0; first < 120'000; first += 100) {  // For a minute.
    for (int i = first; i < first + 100; ++i) world.db.Erase(Cat(i));
    world.Insert(first + 1000, first + 1100);
    world.clock.Advance(50ms);
    builds += world.rebuilder.Step() ? 1 : 0;
  }
  EXPECT_LE(builds, 3);
  EXPECT_LT(world.guard->status().fill, 0.5);
}

TEST(Rebuild, DailyAtTheLocalTime) {
  Built world(10, {.rebuild_at = 3h + 30min});
  Built never(10, {.rebuild_at = std::nullopt});
  int builds = 0;
  for (int minute = 0; minute < 3 * 24 * 60; ++minute) {
    world.clock.Advance(1min);
    never.clock.Advance(1min);
    ASSERT_FALSE(never.rebuilder.Step());
    if (!world.rebuilder.Step()) continue;
    ++builds;
    const std::time_t now = std::chrono::system_clock::to_time_t(world.clock.WallNow());
    std::tm local{};
    localtime_r(&now, &local);
    EXPECT_EQ(local.tm_hour * 60 + local.tm_min, 210);
  }
  EXPECT_EQ(builds, 3);
}

TEST(Rebuild, KeepsRowsInsertedBehindTheScanAndServesMeanwhile) {
  Built world(0);
  world.Insert(5, 6);
  bool inserted = false;
  world.db.meanwhile = [&] {
    if (std::exchange(inserted, true)) return;
    world.db.Put("1", "new");
    EXPECT_EQ(Describe(world.Get("9")), "absent by filter");
    EXPECT_EQ(Describe(world.Get("5")), "found row by database");
  };
  world.rebuilder.Request();
  world.rebuilder.Step();
  EXPECT_EQ(world.guard->status().generation, 2);
  EXPECT_EQ(Describe(world.Get("1")), "found new by database");
}

TEST(Rebuild, AFailedOneLeavesTheOldFilterAndIsRetriedAfterAWait) {
  Built world(10);
  world.db.scans_fail = true;
  world.rebuilder.Request();
  world.rebuilder.Step();
  EXPECT_EQ(world.rebuilder.report().last_error, "the scan failed");
  EXPECT_EQ(Describe(world.Get("99")), "absent by filter");
  world.db.scans_fail = false;
  EXPECT_FALSE(world.rebuilder.Step());
  world.clock.Advance(1s);
  EXPECT_TRUE(world.rebuilder.Step());
  EXPECT_EQ(world.guard->status().generation, 2);
  EXPECT_FALSE(world.rebuilder.report().last_error);
}

TEST(Rebuild, ALastingFaultIsRetriedLessAndLessOften) {
  Built world(10);
  int builds = 0;
  for (int tick = 0; tick < 6000; ++tick) {
    world.db.LoseChanges();
    builds += world.rebuilder.Step() ? 1 : 0;
    world.clock.Advance(10ms);
  }
  EXPECT_GE(builds, 12);
  EXPECT_LE(builds, 20);
}

TEST(Rebuild, RepairsALossButNotOneDuringItsOwnScan) {
  Built world(10);
  world.db.Put("101", "new");
  world.db.LoseChanges();
  EXPECT_EQ(world.guard->status().reason, "the log was purged");
  world.db.meanwhile = [&] { world.db.LoseChanges(); };
  world.rebuilder.Step();
  EXPECT_EQ(world.guard->status().state, TrustState::kUntrusted);

  world.db.meanwhile = [] {};
  world.clock.Advance(1s);
  world.rebuilder.Step();
  EXPECT_EQ(world.guard->status().state, TrustState::kTrusted);
  EXPECT_EQ(Describe(world.Get("101")), "found new by database");
}

TEST(Rebuild, ForgetsNullsCachedWhileTheFeedWasAway) {
  Built world(10, {.filter = std::nullopt});
  world.db.LoseChanges();
  world.Get("101");
  world.db.Put("101", "new");
  world.rebuilder.Step();
  EXPECT_EQ(Describe(world.Get("101")), "found new by database");
}

}  // namespace
}  // namespace keysieve

#include <gtest/gtest.h>

#include "base/text.h"
#include "sync/preloader.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using State = PreloadReport::State;

struct Preloading : World {
  explicit Preloading(GuardOptions options = {}, int rows = 2000) : World(std::move(options)) {
    for (int i = 0; i < rows; ++i) db.Put(Cat(i), "row");
    rebuilder.Step();
    fence.Send();
  }
  void Wait(Duration time, Duration step = 100ms) {
    for (; time > 0s; time -= step) {
      clock.Advance(step);
      preloader.Run(Lane::kScan);
      while (auto read = StartRead()) CompleteBatch(std::move(*read), budget);
    }
  }
  void Miss(int first, int end) {
    for (int i = first; i < end; ++i) Get(Cat(i));
    Wait(1s);
  }

  Preloader preloader{*guard};
};

TEST(Preload, BeginsOnceMissesHaveCostAsMuch) {
  Preloading world;
  world.Miss(0, 99);
  EXPECT_EQ(world.db.ranges, 0);
  world.Miss(99, 100);
  EXPECT_EQ(world.preloader.report().state, State::kWarm);
  EXPECT_EQ(world.preloader.report().rows, 2000);
  EXPECT_EQ(Describe(world.Get("1999")), "found row by cache");
}

TEST(Preload, RenewsBeforeTheTtlEndsButOnlyWhileRowsAreUsed) {
  Preloading world({.ttl = 100s});
  world.Miss(0, 100);
  for (int i = 0; i < 300; ++i) {
    ASSERT_EQ(Describe(world.Get(Cat(1000 + i))), "found row by cache") << i;
    world.Wait(1s);
  }
  EXPECT_EQ(world.preloader.report().loads, 4);
  world.Wait(500s);
  EXPECT_EQ(world.preloader.report().loads, 5);
  EXPECT_EQ(world.preloader.report().state, State::kCold);
}

TEST(Preload, RenewsGentlyOnlyWhileNoOtherLoadWaits) {
  Preloading world({.ttl = 100s, .preload = Preload::kAlways});
  world.db.rows_per_read = 100;
  world.Wait(5s);
  world.clock.Advance(80s);
  world.fence.Send();
  const auto pause = [&] {
    const TimePoint next = world.preloader.Run(Lane::kScan).at;
    return std::chrono::round<std::chrono::milliseconds>(next - world.clock.Now());
  };
  EXPECT_EQ(pause(), 100ms);
  Preloader other(*world.guard);
  other.Run(Lane::kScan);
  EXPECT_EQ(pause(), 0ms);
  EXPECT_EQ(world.preloader.report().state, State::kLoading);
}

TEST(Preload, GivesUpAfterOneRangeIfTheTableDoesNotFit) {
  Preloading world({}, 20'000);
  world.Miss(0, 100);
  EXPECT_EQ(world.preloader.report().state, State::kTooLarge);
  EXPECT_EQ(world.db.ranges, 1);
}

TEST(Preload, IfForcedLoadsWhatFitsAndEvictsNothing) {
  Preloading world({.preload = Preload::kAlways}, 20'000);
  const auto other = Caches::Create(world.memory, 1h, 1h, world.clock);
  world.memory.rows.Put(other->row_space(), "other", std::string(100'000, 'x'), TimePoint::max());
  world.Wait(60s);
  EXPECT_EQ(world.preloader.report().state, State::kTooLarge);
  EXPECT_GT(world.memory.rows.bytes(), world.memory.rows.limit() * 8 / 10);
  EXPECT_LT(world.db.ranges, 10);
  EXPECT_TRUE(world.memory.rows.Get(other->row_space(), "other", world.clock.Now()));
}

TEST(Preload, CachesNeitherARowThatChangesDuringItsReadNorOneThatIsNotSettled) {
  Preloading world({.preload = Preload::kAlways}, 10);
  world.db.unsettled = {KeyCodec::FromSigned(3).id};
  world.db.meanwhile = [&] {
    world.db.Put("7", "new");
    world.db.DeliverOne();
  };
  world.Wait(1s);
  EXPECT_EQ(Describe(world.Get("7")), "found new by database");
  EXPECT_EQ(Describe(world.Get("3")), "found row by database");
  EXPECT_EQ(Describe(world.Get("4")), "found row by cache");
}

TEST(Preload, ReadsAChangedRowAgainIfItWasHot) {
  Preloading world({.preload = Preload::kAlways});
  world.Wait(1s);
  world.Get("7");
  for (const char* key : {"7", "8"}) world.db.Put(key, "new");
  world.fence.Send();
  world.Wait(1s);
  EXPECT_EQ(Describe(world.Get("7")), "found new by cache");
  EXPECT_EQ(Describe(world.Get("8")), "found new by database");
}

TEST(Preload, LoadsLessAndLessOftenWhileItsRowsKeepBeingDropped) {
  Preloading world;
  for (int round = 0; round < 40; ++round) {
    world.Miss(0, 100);
    world.guard->trust().OnUnknownRows();
  }
  EXPECT_GE(world.preloader.report().loads, 3);
  EXPECT_LE(world.preloader.report().loads, 6);
}

TEST(Preload, KeepsToTheBudget) {
  World world({.preload = Preload::kAlways}, {.reads_per_second = 2});
  for (int i = 0; i < 100; ++i) world.db.Put(Cat(i), "row");
  world.db.rows_per_read = 1;
  world.rebuilder.Step();
  Preloader preloader(*world.guard);
  for (int tick = 0; tick < 1000; ++tick) {
    world.clock.Advance(10ms);
    preloader.Run(Lane::kScan);
  }
  EXPECT_NEAR(world.db.ranges, 20, 2);
}

}  // namespace
}  // namespace keysieve

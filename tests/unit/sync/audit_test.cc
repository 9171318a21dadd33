#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "sync/auditor.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

struct Audited : World {
  explicit Audited(GuardOptions options = {}) : World(std::move(options)) {
    rebuilder.Step();
    fence.Send();
  }
  void Hide(const std::string& key) {
    db.Put(key, "hidden");
    db.ForgetChanges();
  }
  void Tick() {
    clock.Advance(100ms);
    auditor.Step();
    while (auto read = StartRead()) CompleteBatch(std::move(*read), budget);
    fence.Send();
  }
  void Audit() {
    for (int i = 0; i < 4; ++i) Tick();
  }
  uint64_t misses() { return guard->tally().audit_misses.Sum(); }

  Auditor auditor{*guard, rebuilder};
};

TEST(Audit, FindsAHiddenRow) {
  Audited world;
  world.Get("7");
  world.Hide("7");
  world.Audit();
  EXPECT_EQ(world.misses(), 1);
  EXPECT_EQ(Describe(world.Get("7")), "found hidden by database");
  EXPECT_TRUE(world.rebuilder.Step());
}

TEST(Audit, RebuildsLessOftenWhileMissesKeepComing) {
  Audited world;
  int rebuilds = 0;
  for (int key = 0; key < 300; ++key) {  // Two minutes.
    world.Hide(Cat(key));
    world.Get(Cat(key));
    world.Audit();
    rebuilds += world.rebuilder.Step() ? 1 : 0;
  }
  EXPECT_GT(world.misses(), 290);
  EXPECT_EQ(rebuilds, 5);
}

TEST(Audit, WaitsForItsTurnBehindOtherGuardsAndThenReadsAllThatItGathered) {
  Audited world;
  for (int other = 0; other < 240; ++other) world.budget.Reserve(Budget::Upkeep::kAudit);
  world.Hide("7");
  for (int tick = 0; tick < 550; ++tick) {
    world.Get(Cat(7 + tick), Way::kCheck);
    world.Tick();
  }
  EXPECT_TRUE(world.db.reads.empty());
  for (int tick = 0; tick < 50; ++tick) world.Tick();
  ASSERT_FALSE(world.db.reads.empty());
  EXPECT_EQ(world.db.reads[0], world.budget.options().max_batch);
  EXPECT_EQ(world.misses(), 1);
}

TEST(Audit, NoOrderOfLoggedWritesIsAMiss) {
  Audited world({.audit_rate = 100});
  std::mt19937 random(1);
  for (int step = 0; step < 40'000; ++step) {
    const std::string key = Cat(step / 40 + random() % 3);
    const auto action = random() % 9;
    world.clock.Advance(5ms);
    if (action <= 1) world.Get(key);
    if (action == 2 && random() % 4 == 0) world.db.Put(key, "row");
    if (action == 3) world.db.Erase(key);
    if (action == 4) world.fence.Send();
    if (action == 5 || action == 6) world.auditor.Step();
    if (auto read = action == 7 ? world.StartRead() : std::nullopt)
      CompleteBatch(std::move(*read), world.budget);
    if (action == 8 && random() % 100 == 0) world.db.LoseChanges();
    world.rebuilder.Step();
  }
  EXPECT_GT(world.guard->tally().audited.Sum(), 500);
  EXPECT_EQ(world.misses(), 0);
}

TEST(Audit, KeepsToItsRateAndListsHotKeysInAFlood) {
  Audited world;
  for (int tick = 0; tick < 100; ++tick) {
    std::vector<std::string> keys(1000);
    for (int i = 0; i < 1000; ++i) keys[i] = i % 10 == tick % 10 ? "5" : Cat(100 + 1000 * tick + i);
    world.Finish(*world.Ask(keys, Way::kCheck));
    world.Tick();
  }
  EXPECT_LE(world.guard->tally().audited.Sum(), 100);
  EXPECT_GE(world.guard->tally().audited.Sum(), 90);
  const auto hottest = world.guard->tally().absent_sample.MostRequested().at(0);
  EXPECT_EQ(hottest.key, "5");
  EXPECT_GT(hottest.requests, 1000);
}

}  // namespace
}  // namespace keysieve

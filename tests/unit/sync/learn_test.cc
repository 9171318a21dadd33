#include <gtest/gtest.h>

#include <set>

#include "base/text.h"
#include "sync/learner.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

struct Learning : World {
  explicit Learning(GuardOptions options = {}) : World(std::move(options)) {
    for (int i = 0; i < 1000; ++i) db.Put(Cat(i), "row");
    rebuilder.Step();
  }
  // Asks for the keys ten times in a second. Returns how many of them pass after that.
  size_t Replay(const std::vector<std::string>& keys) {
    for (int tick = 0; tick < 10; ++tick) {
      Finish(*Ask(keys, Way::kCheck));
      clock.Advance(100ms);
      learner.Step();
      while (auto read = StartRead()) CompleteBatch(std::move(*read), budget);
    }
    const auto asked = Ask(keys, Way::kCheck);
    Finish(*asked);
    return std::ranges::count(asked->answers(), Outcome::kMaybe, &Answer::outcome);
  }

  Learner learner{guard};
};

TEST(Learning, AFalsePositiveStopsPassingUntilItIsInserted) {
  Learning world;
  const std::string key = world.FalsePositive();
  EXPECT_EQ(world.Replay({key}), 0);
  world.db.Put(key, "row");
  EXPECT_EQ(Describe(world.Get(key, Way::kCheck)), "maybe by filter");
}

TEST(Learning, AKeyThatExistsIsReadOnceAndAgainAfterItsDelete) {
  Learning world({.filter = FilterKind::kExact, .ttl = 0s});
  EXPECT_EQ(world.Replay({"7"}) + world.Replay({"7"}), 2);
  EXPECT_EQ(world.db.reads.size(), 1);
  world.db.Erase("7");
  world.fence.Send();
  EXPECT_EQ(world.Replay({"7"}), 0);
}

TEST(Learning, ADeleteWhoseKeyIsNotKnownIsLearnedToo) {
  Learning world;
  EXPECT_EQ(world.Replay({"7"}), 1);
  world.db.Erase("7");
  world.db.ForgetChanges();
  world.guard->trust().OnUnknownRows();
  EXPECT_EQ(world.Replay({"7"}), 0);
}

TEST(Learning, NothingIsLearnedFromAReadThatIsNotSettled) {
  Learning world;
  world.db.Erase("7");
  world.db.unsettled = {KeyCodec::FromSigned(7).id};
  EXPECT_EQ(world.Replay({"7"}), 1);
  world.db.unsettled.clear();
  EXPECT_EQ(world.Replay({"7"}), 0);
}

TEST(Learning, KeysThatExistCostAStatementARoundAndDeletedOnesAreLearnedFaster) {
  Learning world;
  std::vector<std::string> keys(1000);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = Cat(i);
  EXPECT_EQ(world.Replay(keys), 1000);
  EXPECT_LE(world.db.reads.size(), 3);
  for (const std::string& key : keys) world.db.Erase(key);
  world.fence.Send();
  EXPECT_LT(world.Replay(keys), 50);  // Those that share a slot take longer.
}

TEST(Learning, KeysThatShareASlotAndAreAskedForInTurnAreAllOffered) {
  for (const size_t count : {2, 3}) {
    Repeats repeats;
    std::set<uint64_t> waiting;  // Marks that differ only in their highest bits.
    for (uint64_t i = 1; i <= count; ++i) waiting.insert(i << 56 | 7);
    for (int round = 0; round < 100; ++round) {
      std::erase_if(waiting, [&](uint64_t mark) { return repeats.Note(mark); });
    }
    EXPECT_EQ(waiting.size(), 0) << count;
  }
}

TEST(Learning, TwoKeysThatShareASlotAreBothRemembered) {
  Repeats repeats;
  const auto offers = [&] {
    size_t count = 0;
    for (uint64_t i = 0; i < 200; ++i) count += repeats.Note((1 + i % 2) << 56 | 7) ? 1 : 0;
    return count;
  };
  EXPECT_GE(offers(), 2);
  EXPECT_EQ(offers(), 0);
}

TEST(Learning, AKeyThatIsAskedForOnceIsNotRead) {
  Learning world;
  world.Get("7", Way::kCheck);
  world.Replay({});
  EXPECT_TRUE(world.db.reads.empty());
}

// A table whose first `deleted` of 20,000 rows are gone, too few for its filter to count as stale.
struct MassDelete : World {
  explicit MassDelete(int deleted) : World({.filter = FilterKind::kExact}) {
    for (int i = 0; i < 20'000; ++i) db.Put(Cat(i), "row");
    rebuilder.Step();
    for (int i = 0; i < deleted; ++i) db.Erase(Cat(i));
    fence.Send();
  }
  // Asks for 3,000 keys over ten seconds, each once. Returns whether the guard rebuilt.
  bool Replay(int first, Way way, int ticks_apart = 1) {
    bool rebuilt = false;
    for (int tick = 0; tick < 100; ++tick) {
      std::vector<std::string> keys(tick % ticks_apart == 0 ? 30 * ticks_apart : 0);
      for (std::string& key : keys) key = Cat(first++);
      if (!keys.empty()) Finish(*Ask(keys, way));
      clock.Advance(100ms);
      learner.Step();
      while (auto read = StartRead()) CompleteBatch(std::move(*read), budget);
      rebuilt |= rebuilder.Step();
    }
    return rebuilt;
  }

  Learner learner{guard};
};

TEST(Learning, AReplayOfManyDeletedKeysBringsARebuildThoughNoneRepeats) {
  for (const Way way : {Way::kCheck, Way::kLookup}) {
    MassDelete world(3500);
    EXPECT_TRUE(world.Replay(0, way));
    EXPECT_EQ(Describe(world.Get("3499", way)), "absent by filter");
  }
}

TEST(Learning, AReplayInBurstsBringsARebuildToo) {
  MassDelete world(3500);
  EXPECT_TRUE(world.Replay(0, Way::kCheck, /*ticks_apart=*/20));
  EXPECT_GE(world.guard->tally().learned.Sum(), 700);
}

TEST(Learning, TheUpkeepOfOtherGuardsDoesNotPutOffThatRebuild) {
  MassDelete world(3500);
  for (int other = 0; other < 300; ++other) {
    world.budget.Reserve(Budget::Upkeep::kAudit);
    world.budget.Reserve(Budget::Upkeep::kLearning);
  }
  EXPECT_TRUE(world.Replay(0, Way::kCheck));
}

TEST(Learning, ManyDeletesBringOnlyAFewReadsWhileTheirKeysAreNotAskedFor) {
  MassDelete world(3500);
  EXPECT_FALSE(world.Replay(10'000, Way::kCheck));
  EXPECT_LE(world.db.reads.size(), 5);
}

TEST(Learning, FewDeletesBringNeitherReadsNorARebuild) {
  MassDelete world(900);
  EXPECT_FALSE(world.Replay(0, Way::kCheck));
  EXPECT_TRUE(world.db.reads.empty());
}

TEST(Learning, NotWithoutAFeed) {
  Learning world({.consistency = Consistency::kNoFeed});
  EXPECT_EQ(world.Replay({world.FalsePositive()}), 1);
}

}  // namespace
}  // namespace keysieve

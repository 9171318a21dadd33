#include <gtest/gtest.h>

#include "base/text.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
constexpr auto kCheck = Way::kCheck;

// A built guard over row 7. Its filter is nearly empty, so it rejects every other key in practice.
struct Shop : World {
  explicit Shop(GuardOptions options = {}, KeyCodec codec = KeyCodec(KeyType::kInteger))
      : World(std::move(options), {}, std::move(codec)) {
    db.Put("7", "old");
    rebuilder.Step();
    fence.Send();
  }
  std::string Say(const std::string& key) { return Describe(Get(key)); }
  void Complete(std::optional<FinishedRead> read) {
    CompleteBatch(std::move(read).value(), budget);
    RunTasks();
  }
};

std::string First(const std::shared_ptr<Asked>& lookup) { return Describe(lookup->answers()[0]); }

TEST(Lookup, AbsentKeysNeverReachTheTable) {
  Shop shop;
  EXPECT_EQ(shop.Say("8"), "absent by filter");
  EXPECT_TRUE(shop.db.reads.empty());
}

TEST(Lookup, RowsAreReadOnceAndThenCached) {
  Shop shop;
  EXPECT_EQ(shop.Say("7"), "found old by database");
  EXPECT_EQ(First(shop.Ask({"7"})), "found old by cache");
}

TEST(Lookup, FindsRowsWhileLoading) {
  World world;
  world.db.Put("7", "row");
  EXPECT_EQ(world.guard->status().state, TrustState::kLoading);
  EXPECT_EQ(Describe(world.Get("7")), "found row by database");
  EXPECT_EQ(Describe(world.Get("8")), "absent by database");
  EXPECT_EQ(Describe(world.Get("8", kCheck)), "maybe by filter");
}

TEST(Lookup, FindsARowThatTheFeedHasNotDeliveredYet) {
  Shop shop;
  shop.db.Put("101", "new");
  EXPECT_EQ(shop.Say("101"), "found new by database");
}

TEST(Lookup, ACachedNullDoesNotHideANewRow) {
  Shop shop({.filter = std::nullopt});
  EXPECT_EQ(shop.Say("101"), "absent by database");
  EXPECT_EQ(shop.Say("101"), "absent by null-cache");
  shop.db.Put("101", "new");
  EXPECT_EQ(shop.Say("101"), "found new by database");
}

TEST(Lookup, DoesNotUseAFenceSentBeforeItArrived) {
  Shop shop;
  std::shared_ptr<Asked> lookup;
  shop.db.meanwhile = [&] {
    shop.db.Put("101", "new");
    lookup = shop.Ask({"101"});
  };
  shop.fence.Send();
  shop.db.meanwhile = [] {};
  shop.RunTasks();
  EXPECT_EQ(First(lookup), "pending");
  shop.Finish(*lookup);
  EXPECT_EQ(First(lookup), "found new by database");
}

TEST(Lookup, WaitingLookupsShareOneFence) {
  Shop shop;
  const std::vector lookups = {shop.Ask({"1", "2"}), shop.Ask({"3"}), shop.Ask({"4"}, kCheck)};
  shop.fence.Send();
  shop.RunTasks();
  for (const auto& lookup : lookups) EXPECT_EQ(First(lookup), "absent by filter");
}

TEST(Lookup, BoundedModeWaitsOnlyWhenTheLastFenceIsTooOld) {
  Shop shop({.consistency = Consistency::kBounded, .max_staleness = 100ms});
  shop.db.Put("101", "new");
  shop.clock.Advance(99ms);
  EXPECT_EQ(First(shop.Ask({"101"})), "absent by filter");
  shop.clock.Advance(2ms);
  EXPECT_EQ(shop.Say("101"), "found new by database");
}

TEST(Lookup, AnUpdateDuringAReadKeepsTheOldValueOutOfTheCache) {
  Shop shop;
  const auto early = shop.Ask({"7"});
  auto held = shop.StartRead();
  shop.db.Put("7", "new");
  shop.db.DeliverOne();
  const auto late = shop.Ask({"7"});
  shop.Complete(std::move(held));
  EXPECT_EQ(First(early), "found old by database");
  shop.Finish(*late);
  EXPECT_EQ(First(late), "found new by database");
  EXPECT_EQ(shop.Say("7"), "found new by cache");
}

TEST(Lookup, ALateJoinerDoesNotTakeAnEarlierReadsNull) {
  for (const Duration null_ttl : {0s, 60s}) {
    Shop shop({.filter = std::nullopt, .null_ttl = null_ttl});
    const auto early = shop.Ask({"101"});
    auto held = shop.StartRead();
    shop.db.Put("101", "new");
    const auto late = shop.Ask({"101"});
    shop.Complete(std::move(held));
    shop.Finish(*late);
    EXPECT_EQ(First(early), "absent by database");
    EXPECT_EQ(First(late), "found new by database");
  }
}

TEST(Lookup, RowsAndNullsExpireOnTheirOwnTtls) {
  Shop shop({.filter = std::nullopt, .ttl = 1h, .null_ttl = 1s});
  shop.Get("7");
  shop.Get("8");
  shop.clock.Advance(800ms);
  EXPECT_EQ(shop.Say("8"), "absent by null-cache");
  shop.clock.Advance(200ms);
  EXPECT_EQ(shop.Say("8"), "absent by database");
  shop.clock.Advance(50min);
  EXPECT_EQ(shop.Say("7"), "found old by cache");
  shop.clock.Advance(10min);
  EXPECT_EQ(shop.Say("7"), "found old by database");
}

TEST(Lookup, AFailedReadIsUnavailableAndNotCached) {
  Shop shop;
  shop.db.reads_fail = true;
  EXPECT_EQ(shop.Say("7"), "unavailable by database");
  shop.db.reads_fail = false;
  EXPECT_EQ(shop.Say("7"), "found old by database");
}

TEST(Lookup, AReadBesideAPendingWriteIsNotCached) {
  Shop shop({.filter = std::nullopt});
  shop.db.unsettled = {KeyCodec::FromSigned(7).id, KeyCodec::FromSigned(8).id};
  shop.Finish(*shop.Ask({"7", "8", "9"}));
  EXPECT_EQ(shop.Say("7"), "found old by database");
  EXPECT_EQ(shop.Say("8"), "absent by database");
  EXPECT_EQ(shop.Say("9"), "absent by null-cache");
}

TEST(Lookup, WaitersShareOneReadEvenIfTheFirstLeaves) {
  Shop shop;
  shop.Ask({"7"});
  std::vector<std::shared_ptr<Asked>> others(99);
  for (auto& lookup : others) lookup = shop.Ask({"7"});
  shop.Complete(shop.StartRead());
  for (const auto& lookup : others) EXPECT_EQ(First(lookup), "found old by database");
  EXPECT_EQ(shop.db.reads.size(), 1);
}

TEST(Lookup, AHotKeyThatExpiresIsReadOnce) {
  Shop shop({.ttl = 1s});
  shop.Get("7");
  shop.clock.Advance(1s);
  std::vector<std::shared_ptr<Asked>> crowd(200);
  for (auto& lookup : crowd) lookup = shop.Ask({"7"});
  for (const auto& lookup : crowd) shop.Finish(*lookup);
  EXPECT_EQ(shop.db.reads, (std::vector<size_t>{1, 1}));
}

TEST(Lookup, AFalsePositiveIsReadOnce) {
  World world({.false_positive_rate = 0.2});
  for (int i = 0; i < 900; ++i) world.db.Put(Cat(i), "row");
  world.rebuilder.Step();
  const std::string key = world.FalsePositive();
  for (int i = 0; i < 500; ++i) EXPECT_EQ(world.Get(key).outcome, Outcome::kAbsent);
  EXPECT_EQ(world.db.reads.size(), 1);
}

TEST(Lookup, AllSpellingsOfAKeyAreInvalidatedTogether) {
  Shop shop;
  shop.Get("007");
  shop.db.Put("7", "new");
  shop.db.DeliverOne();
  EXPECT_EQ(shop.Say("007"), "found new by database");
}

TEST(Lookup, WhileTheFeedIsDownTheTableAnswersAndCachedRowsAreStale) {
  Shop shop;
  shop.Get("7");
  shop.db.feed_down = true;
  shop.db.Put("101", "new");
  EXPECT_EQ(shop.Say("101"), "found new by database");
  EXPECT_EQ(shop.Say("7"), "found old by cache, stale");
  EXPECT_EQ(Describe(shop.Get("8", kCheck)), "maybe by filter");
  EXPECT_EQ(shop.guard->status().reason, "the feed is down");

  shop.db.feed_down = false;
  shop.fence.Send();
  EXPECT_EQ(shop.Say("8"), "absent by filter");
  EXPECT_EQ(shop.guard->status().state, TrustState::kTrusted);
  EXPECT_EQ(shop.guard->status().generation, 1);
}

TEST(Lookup, ARowThatNoFeedWatchesIsKeptForASecond) {
  World world;
  world.db.Put("1", "one");
  world.rebuilder.Step();
  world.db.LoseChanges();
  EXPECT_EQ(Describe(world.Get("1")), "found one by database");
  world.db.Erase("1");
  EXPECT_EQ(Describe(world.Get("1")), "found one by cache, stale");
  world.clock.Advance(1s);
  EXPECT_EQ(Describe(world.Get("1")), "absent by database");

  world.db.Put("1", "again");
  world.rebuilder.Step();
  world.Get("1");
  world.clock.Advance(10s);
  EXPECT_EQ(Describe(world.Get("1")), "found again by cache");
}

TEST(Lookup, MalformedKeysPassACheckUnlessRejected) {
  EXPECT_EQ(Shop().Get("7abc", kCheck).outcome, Outcome::kMaybe);
  EXPECT_EQ(Shop({.reject_malformed_keys = true}).Get("7abc", kCheck).outcome, Outcome::kAbsent);
}

TEST(Lookup, AMalformedKeyIsNotRejectedOnceItsColumnCanHoldIt) {
  Shop shop({.reject_malformed_keys = true});
  shop.db.ChangeKeyType(KeyCodec(KeyType::kText));
  shop.db.Put("7abc", "new");
  EXPECT_EQ(shop.Get("7abc", kCheck).outcome, Outcome::kMaybe);
}

TEST(Lookup, WithoutAFeedAnnouncedKeysAreFound) {
  Shop shop({.consistency = Consistency::kNoFeed});
  shop.db.Put("101", "new");
  EXPECT_EQ(First(shop.Ask({"101"})), "absent by filter");
  EXPECT_FALSE(shop.guard->Announce(std::vector<std::string_view>{"101", "x"}).ok());
  EXPECT_EQ(shop.Say("101"), "absent by filter");
  ASSERT_TRUE(shop.guard->Announce(std::vector<std::string_view>{"101"}).ok());
  EXPECT_EQ(shop.Say("101"), "found new by database");
}

// The database ignores case and "~". The codec knows only of case.
struct InexactShop : Shop {
  InexactShop()
      : Shop({}, KeyCodec(KeyType::kText, [](std::string_view text, std::string& id) {
               id += Lower(text);
               return text.find('~') == std::string::npos;
             })) {
    db.identity = [](std::string text) {
      std::erase(text, '~');
      return Lower(text);
    };
  }
};

TEST(Lookup, AnInexactKeyIsAlwaysRead) {
  InexactShop shop;
  shop.db.Put("abc", "old");
  EXPECT_EQ(shop.Say("A~BC"), "found old by database");
  EXPECT_EQ(shop.Say("A~BC"), "found old by database");
  EXPECT_EQ(shop.Say("x~"), "absent by database");
  EXPECT_EQ(shop.Say("x"), "absent by filter");
}

TEST(Lookup, AStoredInexactKeyIsFoundByEverySpelling) {
  InexactShop shop;
  shop.db.Put("a~", "a");
  EXPECT_EQ(shop.Say("b"), "absent by database");
  EXPECT_TRUE(shop.guard->status().filter_bypass);
  shop.db.Put("b~", "b");
  const auto lookup = shop.Ask({"A", "B", "C"});
  shop.Finish(*lookup);
  EXPECT_EQ(Describe(lookup->answers()[0]), "found a by database");
  EXPECT_EQ(Describe(lookup->answers()[1]), "found b by database");
  EXPECT_EQ(Describe(lookup->answers()[2]), "absent by database");
}

}  // namespace
}  // namespace keysieve

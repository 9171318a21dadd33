#include "gate/miss_allowance.h"

#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "gate/client_name.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

struct MissAllowanceTest : testing::Test {
  static std::string Address(uint64_t number) {
    return Cat("10.", number >> 16, ".", (number >> 8) & 255, ".", number & 255);
  }

  // Sends misses from random ones of `addresses`, and calls `beside` five times a second. Returns
  // how many were allowed.
  int Flood(int rate, Duration length, uint64_t addresses,
            const std::function<void()>& beside = {}) {
    int allowed = 0;
    for (int64_t sent = 0; sent < rate * length / 1s; ++sent) {
      now += Duration(1s) / rate;
      allowed += allowance.Allows(Address(random() % addresses), "", now) ? 1 : 0;
      if (beside && sent % (rate / 5) == 0) beside();
    }
    return allowed;
  }

  MissAllowance allowance{10};
  TimePoint now = TimePoint(1000h);
  std::mt19937 random{1};
};

TEST_F(MissAllowanceTest, OneAddressMayStandForManyVisitors) {
  EXPECT_EQ(Flood(9, 600s, 1), 5400);
  EXPECT_FALSE(allowance.flooded(now));
}

TEST_F(MissAllowanceTest, WithoutAClientTheBucketHoldsTenSeconds) {
  int allowed = 0;
  for (int i = 0; i < 1000; ++i) allowed += allowance.Allows("", "", now) ? 1 : 0;
  EXPECT_EQ(allowed, 100);
  EXPECT_TRUE(allowance.Allows("", "", now + 100ms));
  EXPECT_FALSE(allowance.Allows("", "", now + 100ms));
}

TEST_F(MissAllowanceTest, ACrawlerLosesNothingWhenAnotherAddressFloods) {
  const auto crawl = [this] { EXPECT_TRUE(allowance.Allows("crawler", "", now)); };
  for (int i = 0; i < 600; ++i, now += 200ms) crawl();
  EXPECT_LE(Flood(2000, 60s, 1, crawl), 55);
  ASSERT_EQ(allowance.Flooders(now).size(), 1);
  EXPECT_EQ(allowance.Flooders(now)[0].client, "10.0.0.0");

  now += 11s;
  EXPECT_FALSE(allowance.flooded(now));
  EXPECT_TRUE(allowance.Flooders(now).empty());
  EXPECT_TRUE(allowance.Allows("10.0.0.0", "", now));
}

TEST_F(MissAllowanceTest, AHundredOrAThousandAddressesAreStoppedBeforeVisitors) {
  for (const int addresses : {100, 1000}) {
    now += 1h;
    Flood(5000, 20s, addresses);
    int visitors = 0;
    const auto visit = [&] { EXPECT_TRUE(allowance.Allows(Cat("visitor ", ++visitors), "", now)); };
    EXPECT_EQ(Flood(5000, 20s, addresses, visit), 0) << addresses;
  }
}

TEST_F(MissAllowanceTest, ACrowdOfAddressesGetsTheAllowanceAndHidesNoFlooder) {
  const auto burst = [this] {
    for (int i = 0; i < 20; ++i) allowance.Allows("flooder", "", now);
  };
  Flood(2000, 20s, 100'000, burst);
  EXPECT_NEAR(Flood(2000, 20s, 100'000, burst), 200, 1);
  ASSERT_EQ(allowance.Flooders(now).size(), 1);
  EXPECT_EQ(allowance.Flooders(now)[0].client, "flooder");
}

TEST_F(MissAllowanceTest, APageThatWasAllowedCountsAgainstItsClientsOnly) {
  for (int i = 0; i < 5000; ++i) EXPECT_TRUE(allowance.Allows(Address(i), "sale", now += 1ms));
  EXPECT_FALSE(allowance.flooded(now));
  Flood(2000, 5s, 100'000);
  EXPECT_TRUE(allowance.Allows("visitor", "sale", now));

  // One that first passes in a flood is not such a page.
  EXPECT_TRUE(allowance.Allows("visitor", "other", now += 100ms));
  EXPECT_FALSE(allowance.Allows("visitor", "other", now));
}

TEST_F(MissAllowanceTest, OneAddressMayHammerAPageOnlyIfItAsksForRowsToo) {
  for (int i = 0; i < 1000; ++i) {
    EXPECT_TRUE(allowance.Allows("balancer", "sale", now += 1ms));
    if (i % 40 == 0) allowance.NotePass("balancer", now);
  }
  int allowed = 0;
  for (int i = 0; i < 1000; ++i) allowed += allowance.Allows("flooder", "sale", now += 1ms) ? 1 : 0;
  EXPECT_LE(allowed, 110);
}

TEST_F(MissAllowanceTest, AHigherRateHoldsAtOnce) {
  Flood(200, 30s, 1);
  allowance.SetRate(1000);
  EXPECT_EQ(Flood(200, 1s, 1), 200);
}

TEST(ClientName, OneClientHasANetworkOfIpv6AndAnyPort) {
  for (const auto& [given, name] : std::to_array<std::pair<std::string_view, std::string_view>>(
           {{"2001:db8:1:2:3::4", "2001:db8:1:2::/64"},
            {"[2001:DB8:1:2::9]:443", "2001:db8:1:2::/64"},
            {"::ffff:10.0.0.1", "10.0.0.1"},
            {"10.0.0.1:5000", "10.0.0.1"},
            {"user:7", "user:7"},
            {"\xff-\x01<b>", "?-?<b>"}})) {
    EXPECT_EQ(ClientName(given), name);
  }
}

}  // namespace
}  // namespace keysieve

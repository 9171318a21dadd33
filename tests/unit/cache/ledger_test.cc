#include "cache/ledger.h"

#include <gtest/gtest.h>

#include <random>

namespace keysieve {
namespace {

const Key kKey = KeyCodec::FromSigned(7);
const std::vector<Change> kUpdate = {{Change::Kind::kUpdate, kKey}};

TEST(Ledger, KeepsOnlyTheLastFewThousandSegments) {
  Ledger ledger;
  for (uint64_t segment = 1; segment <= 5000; ++segment) ledger.OnPosition({segment, 0});
  EXPECT_FALSE(ledger.Unchanged(kKey, {1, 0}));
  EXPECT_TRUE(ledger.Unchanged(kKey, {1000, 0}));
}

TEST(Ledger, VouchesOnlyForTheStretchThatItHasWatched) {
  Ledger ledger;
  ledger.OnPosition({1, 100});
  EXPECT_TRUE(ledger.Unchanged(kKey, {1, 100}));
  EXPECT_TRUE(ledger.Unchanged(kKey, {1, 500}));
  EXPECT_FALSE(ledger.Unchanged(kKey, {1, 99}));
  EXPECT_FALSE(ledger.Unchanged(kKey, {2, 500}));
  ledger.OnPosition({2, 4});
  EXPECT_TRUE(ledger.Unchanged(kKey, {1, 100}));
  ledger.OnGap("purged");
  EXPECT_FALSE(ledger.position());
  ledger.OnPosition({2, 50});
  EXPECT_FALSE(ledger.Unchanged(kKey, {1, 100}));
  EXPECT_FALSE(ledger.Unchanged(kKey, {2, 4}));
}

TEST(Ledger, AChangeOutdatesAllReadsUntilItsPositionIsKnown) {
  Ledger ledger;
  ledger.OnPosition({1, 100});
  ledger.OnChanges(kUpdate);
  ledger.OnPosition({1, 100});
  EXPECT_FALSE(ledger.Unchanged(kKey, {1, 900}));
  ledger.OnPosition({1, 200});
  EXPECT_FALSE(ledger.Unchanged(kKey, {1, 199}));
  EXPECT_TRUE(ledger.Unchanged(kKey, {1, 200}));
}

TEST(Ledger, NeverVouchesForAReadFromBeforeAChange) {
  std::mt19937 random(1);
  Ledger ledger;
  std::vector<LogPosition> history = {{1, 4}};
  size_t changed_at = 0;
  size_t vouched = 0;
  for (int step = 0; step < 20'000; ++step) {
    const auto [segment, offset] = history.back();
    history.push_back(random() % 8 == 0 ? LogPosition{random(), 4}
                                        : LogPosition{segment, offset + 1 + random() % 1000});
    if (random() % 10 == 0) {
      random() % 2 == 0 ? ledger.OnChanges(kUpdate) : ledger.OnUnknownRows();
      changed_at = history.size() - 1;
    }
    if (random() % 3 != 0) ledger.OnPosition(history.back());  // Not every position is reported.
    const size_t read = history.size() - 1 - random() % std::min<size_t>(history.size(), 20);
    if (!ledger.Unchanged(kKey, history[read])) continue;
    ASSERT_GE(read, changed_at);
    ++vouched;
  }
  EXPECT_GT(vouched, 2000);
}

}  // namespace
}  // namespace keysieve

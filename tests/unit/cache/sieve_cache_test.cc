#include "cache/sieve_cache.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr TimePoint kNow{};
constexpr TimePoint kNever = TimePoint::max();

std::string Text(size_t bytes) { return std::string(bytes, 'x'); }

TEST(SieveCache, AScanNeitherPassesTheLimitNorFlushesHotEntries) {
  SieveCache cache(100'000);
  for (int hot = 0; hot < 50; ++hot) cache.Put(1, Cat("hot", hot), Text(100), kNever);
  for (int i = 0; i < 10'000; ++i) {
    if (i % 400 == 0) {
      for (int hot = 0; hot < 50; ++hot) ASSERT_TRUE(cache.Get(1, Cat("hot", hot), kNow)) << i;
    }
    cache.Put(1, Cat(i), Text(100), kNever);
    ASSERT_LE(cache.bytes(), 100'000);
  }
}

TEST(SieveCache, AnEntryLargerThanTheCacheOnlyRemovesTheOldValue) {
  SieveCache cache(10'000);
  cache.Put(1, "a", Text(10), kNever);
  cache.Put(1, "b", Text(10), kNever);
  cache.Put(1, "a", Text(20'000), kNever);
  EXPECT_FALSE(cache.Get(1, "a", kNow));
  EXPECT_TRUE(cache.Get(1, "b", kNow));
}

TEST(SieveCache, RowsOfAnEighthFitAmongSmallOnesWithinTheLimit) {
  constexpr size_t kLimit = 16 << 20;
  SieveCache cache(kLimit);
  for (int i = 0; i < 3000; ++i) {
    cache.Put(1, Cat(i), Text(i % 100 == 0 ? kLimit / 8 - 1000 : 10'000), kNever);
    ASSERT_TRUE(cache.Get(1, Cat(i), kNow));
    ASSERT_LE(cache.bytes(), kLimit);
  }
}

TEST(SieveCache, AnEntryTakesAtMost80BytesMoreThanItsIdAndValueOnAverage) {
  constexpr size_t kEntries = 100'000;
  SieveCache cache(1 << 30);
  const size_t heap_before = mallinfo2().uordblks + mallinfo2().hblkhd;
  size_t payload = 0;
  for (size_t i = 0; i < kEntries; ++i) {
    cache.Put(1, Cat(i), Text(i % 64), kNever);
    payload += Cat(i).size() + i % 64;
  }
  EXPECT_LE(cache.bytes(), payload + 80 * kEntries);
  EXPECT_LE(mallinfo2().uordblks + mallinfo2().hblkhd - heap_before, cache.bytes());
}

TEST(SieveCache, AValueOutlastsItsEntry) {
  SieveCache cache(10'000);
  cache.Put(1, "a", "old", kNever);
  const auto held = cache.Get(1, "a", kNow);
  cache.Put(1, "a", "new", kNever);
  EXPECT_EQ(*held.value(), "old");
  EXPECT_EQ(*cache.Get(1, "a", kNow).value(), "new");
}

TEST(SieveCache, ASweepFreesWhatCanNoLongerBeHit) {
  SieveCache cache(1 << 20, SieveCache::Usually::kMissed);
  for (int i = 0; i < 3000; ++i) cache.Put(1 + i % 3, Cat(1000 + i), "v", i < 30 ? kNow : kNever);
  ASSERT_TRUE(cache.Get(1, "1300", kNow));
  const auto census = cache.Sweep(1, [](auto space) { return space == 2; }, kNow);
  EXPECT_EQ(census.entries, 990);
  EXPECT_EQ(census.hit, 1);
  EXPECT_EQ(cache.bytes(), 2 * census.bytes);
}

TEST(SieveCache, SpacesAreSeparate) {
  SieveCache cache(10'000);
  cache.Put(1, "a", {}, kNever);
  EXPECT_FALSE(cache.Get(2, "a", kNow));
  cache.Erase(2, "a");
  EXPECT_TRUE(cache.Get(1, "a", kNow));
  cache.Erase(1, "a");
  EXPECT_EQ(cache.bytes(), 0);
}

}  // namespace
}  // namespace keysieve

#include "cache/sieve_cache.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr TimePoint kNow{};
constexpr TimePoint kNever = TimePoint::max();

SharedText Text(size_t bytes) { return std::make_shared<const std::string>(bytes, 'x'); }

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

TEST(SieveCache, SpacesAreSeparate) {
  SieveCache cache(10'000);
  cache.Put(1, "a", nullptr, kNever);
  EXPECT_FALSE(cache.Get(2, "a", kNow));
  cache.Erase(2, "a");
  EXPECT_TRUE(cache.Get(1, "a", kNow));
  cache.Erase(1, "a");
  EXPECT_EQ(cache.bytes(), 0);
}

}  // namespace
}  // namespace keysieve

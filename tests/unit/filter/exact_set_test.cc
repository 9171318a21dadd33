#include "filter/exact_set.h"

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "filter/key_set.h"

namespace keysieve {
namespace {

std::vector<uint64_t> Range(uint64_t first, size_t count) {
  std::vector<uint64_t> keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

// Clusters of any density anywhere, some of them around 0 and the highest key.
std::vector<uint64_t> SomeKeys(std::mt19937_64& random) {
  std::vector<uint64_t> keys;
  for (int cluster = 0; cluster < 6; ++cluster) {
    const uint64_t first = random() % 3 == 0 ? -(random() % 100'000) : random() >> random() % 50;
    const uint64_t width = 1 + random() % 300'000;
    for (uint64_t count = random() % 4000; count > 0; --count) {
      keys.push_back(first + random() % width);
    }
  }
  return keys;
}

void ExpectToHold(const ExactSet& set, const std::set<uint64_t>& keys) {
  EXPECT_EQ(set.EstimateKeys(), keys.size());
  std::vector<uint64_t> asked;
  for (const uint64_t key : keys) asked.insert(asked.end(), {key, key + 1, key + (1 << 20), ~key});
  std::vector<uint8_t> answers(asked.size());
  set.MayContain(asked, answers.data());
  for (size_t i = 0; i < asked.size(); ++i) ASSERT_EQ(answers[i], keys.count(asked[i])) << asked[i];
}

TEST(ExactSet, HoldsExactlyItsKeysAlsoWhenStoredOrCopied) {
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    std::mt19937_64 random(seed);
    const std::vector<uint64_t> keys = SomeKeys(random);
    const std::set<uint64_t> distinct(keys.begin(), keys.end());
    ExactSet set(seed);
    EXPECT_EQ(set.Add(keys), distinct.size());
    ExpectToHold(set, distinct);
    ExpectToHold(*ExactSet::FromRuns(set.Runs(), seed), distinct);
    ExactSet copy(seed);
    set.CopyTo(copy);
    ExpectToHold(copy, distinct);
  }
}

// The pages are unevenly spaced, so that some share a shortcut.
TEST(ExactSet, HoldsExactlyItsKeysInFewPagesAndInMany) {
  for (const uint64_t pages : {20, 100}) {
    std::mt19937_64 random(pages);
    std::vector<uint64_t> keys = SomeKeys(random);
    for (uint64_t page = 0; page < pages; ++page) {
      for (int i = 0; i < 400; ++i) keys.push_back(page * page << 16 | random() % 65'536);
    }
    ExactSet set(0);
    set.Add(keys);
    ExpectToHold(*ExactSet::FromRuns(set.Runs(), 0), {keys.begin(), keys.end()});
  }
}

std::vector<CpuPath> SupportedPaths() {
  std::vector<CpuPath> paths = {CpuPath::kPortable, CpuPath::kAvx2, CpuPath::kAvx512};
  std::erase_if(paths, [](CpuPath path) { return path > BestCpuPath(); });
  return paths;
}

constexpr uint64_t kPage = 65'536;
constexpr uint64_t kStretch = 4 * kPage;
constexpr uint64_t kSignBit = uint64_t{1} << 63;

// Ascending keys that fill four pages from `first`, with the first and the last of their range.
std::vector<uint64_t> Stretch(uint64_t first, std::mt19937_64& random) {
  std::vector<uint64_t> keys = Range(first, kStretch);
  std::erase_if(keys, [&](uint64_t key) { return (key + 1) % kPage > 1 && random() % 16 != 0; });
  return keys;
}

// Asks for members, their neighbours, keys at each edge of the stretch and of int64_t, and others.
void ExpectBatchesToAgree(const ExactSet& set, const std::vector<uint64_t>& keys, uint64_t first,
                          size_t shortest, size_t longest, std::mt19937_64& random) {
  const auto [lowest, highest] =
      std::ranges::minmax(keys, {}, [](uint64_t key) { return key ^ kSignBit; });
  const std::array edges = {first, first + kStretch, lowest, highest, kSignBit, uint64_t{0}};
  std::vector<uint64_t> asked(2 * longest);
  std::vector<uint8_t> expected;
  for (uint64_t& key : asked) {
    const uint64_t member = keys[random() % keys.size()];
    const std::array choices = {member, member + 1, member ^ uint64_t{1} << random() % 64,
                                edges[random() % edges.size()] + random() % 3 - 1, random()};
    key = choices[random() % choices.size()];
    expected.push_back(set.MayContain(key) ? 1 : 0);
  }
  for (size_t count = shortest; count <= longest; ++count) {
    // Buffers of the exact size, so that AddressSanitizer sees any access beyond them.
    const size_t start = random() % longest;
    const std::vector<uint64_t> batch(&asked[start], &asked[start + count]);
    std::vector<uint8_t> answers(count, 2);
    set.MayContain(batch, answers.data());
    ASSERT_TRUE(std::equal(answers.begin(), answers.end(), &expected[start])) << count << " keys";
  }
}

TEST(ExactSet, EveryCpuPathAndBatchSizeAgreesWithTheSingleLookup) {
  for (const CpuPath path : SupportedPaths()) {
    for (const uint64_t first : {uint64_t{0}, 7 * kPage, -kStretch, -2 * kPage, kSignBit,
                                 kSignBit - kStretch, kSignBit - 2 * kPage}) {
      SCOPED_TRACE(testing::Message() << "path " << static_cast<int>(path) << ", from " << first);
      std::mt19937_64 random(first);
      ExactSet set(0, 2 * kStretch, path);
      std::vector<uint64_t> keys;
      const auto add = [&](const std::vector<uint64_t>& more) {
        set.Add(more);
        keys.insert(keys.end(), more.begin(), more.end());
        ExpectBatchesToAgree(set, keys, first, 0, 300, random);
      };
      add(Stretch(first, random));
      add({first - 1, first + kStretch});
      add(Range(first + 9 * kPage, kPage / 2));  // Next in memory, but not in number.
      add(SomeKeys(random));
      add({0, UINT64_MAX, kSignBit - 1, kSignBit});
      if (first == 0) ExpectBatchesToAgree(set, keys, first, 301, 2100, random);
    }
  }
}

TEST(ExactSet, PagesThatLieInMemoryOutOfOrderKeepTheirKeys) {
  std::mt19937_64 random(1);
  ExactSet set(0, 8 * kPage);
  std::set<uint64_t> keys;
  for (const uint64_t page : {1, 2, 3, 0, 5, 4}) {
    for (int i = 0; i < 3000; ++i) set.Add(*keys.insert(page * kPage + random() % kPage).first);
    ExpectToHold(set, keys);
  }
}

// The keys widen the bounds both ways, make new pages, and set bits in words that are being read.
TEST(ExactSet, NoCpuPathMissesAKeyWhileOthersAreAdded) {
  std::mt19937_64 random(1);
  std::vector<uint64_t> keys;
  for (uint64_t i = 0; i < 10'000; ++i) {
    keys.insert(keys.end(), {kStretch + 16 * i, -i, kStretch - 1 - random() % 4096});
  }
  for (const CpuPath path : SupportedPaths()) {
    ExactSet set(0, 2 * kStretch, path);
    set.Add(Stretch(0, random));
    std::atomic<size_t> added = 0;
    const std::jthread writer([&] {
      for (const uint64_t key : keys) {
        set.Add(key);
        ++added;
      }
    });
    for (size_t end = 0; end < keys.size();) {
      end = added;
      std::vector<uint8_t> answers(std::min<size_t>(end, 256));
      set.MayContain(std::span(keys).first(end).last(answers.size()), answers.data());
      ASSERT_EQ(std::ranges::count(answers, 0), 0) << "after " << end << " keys";
    }
  }
}

TEST(ExactSet, OutliersAndNegativeIdsCostLittle) {
  constexpr size_t kKeys = 2'000'000;
  ExactSet set(0);
  set.Add(Range(-1000, kKeys));
  for (int shift = 24; shift < 64; ++shift) set.Add(uint64_t{1} << shift);
  EXPECT_LT(8 * set.bytes(), kKeys * 11 / 10);
  EXPECT_NEAR(static_cast<double>(ExactSet::DenseBytes(kKeys)), static_cast<double>(set.bytes()),
              20'000);
}

TEST(ExactSet, ScatteredIdsTakeBoundedMemoryEach) {
  ExactSet set(0);
  std::mt19937_64 random(1);
  for (size_t count = 1; count < 30'000; ++count) {
    set.Add(random());
    ASSERT_LE(set.bytes(), 300 + 43 * count);
  }
}

TEST(ExactSet, RefusesRunsThatItCouldNotHaveWritten) {
  using Runs = std::vector<uint64_t>;
  for (const Runs& runs :
       {Runs{1}, Runs{1, 2, 3}, Runs{1, 0, 3}, Runs{1, 1, 0}, Runs{~0ULL, 1, 1}}) {
    EXPECT_EQ(ExactSet::FromRuns(runs, 0), nullptr);
  }
}

FilterKind KindAfterAdding(KeySet& set, std::span<const uint64_t> keys) {
  for (const uint64_t& key : keys) {
    const std::string_view id(reinterpret_cast<const char*>(&key), sizeof key);
    set.Add({&id, 1});
  }
  return set.record().kind();
}

TEST(AutoKeySet, TurnsIntoAFilterWhenThatIsSmallerAndNoReaderMissesAKey) {
  const auto set = std::move(*KeySet::Create(FilterKind::kAuto, 20'000, 0.01));
  const Key wide = KeyCodec::FromUnsigned(UINT64_MAX);
  const std::string_view wide_id = wide.id;
  set->Add({&wide_id, 1});
  const std::vector<uint64_t> dense = Range(1, 20'000);
  EXPECT_EQ(KindAfterAdding(*set, dense), FilterKind::kExact);

  std::vector<uint64_t> scattered(5000);
  std::ranges::generate(scattered, std::mt19937_64(1));
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      for (std::vector<uint8_t> answers(dense.size()); !stop.stop_requested();) {
        set->MayContain(dense, answers.data());
        ASSERT_EQ(std::ranges::count(answers, 0), 0);
      }
    });
    EXPECT_EQ(KindAfterAdding(*set, scattered), FilterKind::kBlocked);
  }
  EXPECT_LT(set->bytes(), 2 * 25'000);
  std::vector<uint8_t> answers(scattered.size() + 1);
  set->MayContain(scattered, answers.data());
  set->MayContain({&wide, 1}, &answers.back());
  EXPECT_EQ(std::ranges::count(answers, 0), 0);
}

}  // namespace
}  // namespace keysieve

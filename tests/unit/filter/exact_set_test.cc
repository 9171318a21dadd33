#include "filter/exact_set.h"

#include <gtest/gtest.h>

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

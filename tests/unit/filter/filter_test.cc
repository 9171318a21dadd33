#include "filter/filter.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <thread>

#include "base/text.h"
#include "filter/mix.h"

namespace keysieve {
namespace {

constexpr std::array kKinds = {FilterKind::kBlocked, FilterKind::kClassic};

std::unique_ptr<Filter> Make(FilterKind kind, uint64_t keys, double rate,
                             CpuPath path = BestCpuPath()) {
  return std::move(*Filter::Create(*PlanFilter(kind, keys, rate), 42, path));
}

std::vector<uint64_t> RandomKeys(size_t count, uint64_t seed) {
  std::vector<uint64_t> keys(count);
  std::ranges::generate(keys, std::mt19937_64(seed));
  return keys;
}

std::vector<uint8_t> Probe(const Filter& filter, std::span<const uint64_t> keys) {
  std::vector<uint8_t> answers(keys.size());
  filter.MayContain(keys, answers.data());
  return answers;
}

TEST(Sizing, ClassicIsTheTextbookSize) {
  const FilterShape shape = *PlanFilter(FilterKind::kClassic, 100'000'000, 0.01);
  EXPECT_EQ(shape.bits, 958'505'838);
  EXPECT_EQ(shape.hashes, 7);
  EXPECT_NEAR(PredictedRate(shape, 100'000'000), 0.01, 0.0001);
}

TEST(Sizing, BlockedTakesLittleMore) {
  const FilterShape shape = *PlanFilter(FilterKind::kBlocked, 100'000'000, 0.01);
  EXPECT_LE(shape.bits, 1'020'000'000);
  EXPECT_NEAR(PredictedRate(shape, 100'000'000), 0.01, 0.0001);
}

TEST(Sizing, RefusesWhatCannotBeBuilt) {
  for (const FilterKind kind : kKinds) {
    for (const double rate : {0.0, 1.0, -0.5, std::nan("")}) {
      EXPECT_FALSE(PlanFilter(kind, 100, rate).ok());
    }
    EXPECT_FALSE(PlanFilter(kind, UINT64_MAX, 0.01).ok());
  }
  EXPECT_FALSE(Filter::Create({FilterKind::kClassic, uint64_t{1} << 60, 7}, 1).ok());
}

TEST(Filter, EveryCpuPathAndBatchSizeGivesTheSameBitsAndAnswers) {
  const auto keys = RandomKeys(3000, 1);
  const auto others = RandomKeys(3000, 2);
  const auto reference = Make(FilterKind::kBlocked, 1000, 0.01, CpuPath::kPortable);
  size_t added = 0;
  for (const uint64_t key : keys) added += reference->Add(key) ? 1 : 0;

  for (const CpuPath path : {CpuPath::kPortable, CpuPath::kAvx2, CpuPath::kAvx512}) {
    if (path > BestCpuPath()) continue;
    for (const size_t batch : {1, 7, 8, 9, 127, 128, 129, 136, 1000}) {
      const auto filter = Make(FilterKind::kBlocked, 1000, 0.01, path);
      size_t added_in_batches = 0;
      for (size_t i = 0; i < keys.size(); i += batch) {
        added_in_batches += filter->Add({&keys[i], std::min(batch, keys.size() - i)});
      }
      EXPECT_EQ(added_in_batches, added);
      EXPECT_TRUE(std::ranges::equal(filter->words(), reference->words()));
      const auto answers = Probe(*filter, {others.data(), batch});
      for (size_t i = 0; i < batch; ++i) {
        ASSERT_EQ(answers[i] != 0, reference->MayContain(others[i]));
        ASSERT_EQ(answers[i] != 0, filter->MayContain(others[i]));
      }
    }
  }
}

using KeyPattern = std::function<uint64_t(const Filter&, uint64_t)>;

// Adds the pattern's first keys, up to capacity, and probes those after them.
double MeasuredRate(FilterKind kind, double rate, const KeyPattern& pattern) {
  constexpr size_t kCapacity = 100'000;
  const auto filter = Make(kind, kCapacity, rate);
  std::vector<uint64_t> keys(kCapacity + static_cast<size_t>(1500 / rate));
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = pattern(*filter, i);
  filter->Add({keys.data(), kCapacity});
  const auto answers = Probe(*filter, keys);
  EXPECT_EQ(std::count(answers.begin(), answers.begin() + kCapacity, 1), kCapacity);
  return static_cast<double>(std::count(answers.begin() + kCapacity, answers.end(), 1)) /
         static_cast<double>(keys.size() - kCapacity);
}

TEST(Filter, HoldsItsRateAtCapacityForEveryKindOfKey) {
  const std::vector<std::pair<std::string, KeyPattern>> patterns = {
      {"random", [](const Filter&, uint64_t i) { return Mix(Mix(i + 99)); }},
      {"sequential", [](const Filter&, uint64_t i) { return i; }},
      {"stride 1000", [](const Filter&, uint64_t i) { return i * 1000; }},
      {"stride 2^32", [](const Filter&, uint64_t i) { return i << 32; }},
      {"text", [](const Filter& filter, uint64_t i) { return filter.Digest(Cat("user", i)); }},
  };
  for (const FilterKind kind : kKinds) {
    for (const double rate : {0.1, 0.01, 0.001}) {
      for (const auto& [name, pattern] : patterns) {
        const double measured = MeasuredRate(kind, rate, pattern);
        EXPECT_LE(measured, 1.1 * rate) << name;
        EXPECT_GE(measured, 0.85 * rate) << name;
      }
    }
  }
}

TEST(Filter, UsesAllOfMoreThanTwoToThe32Bits) {
  for (const FilterKind kind : kKinds) {
    const auto filter = Make(kind, 700'000'000, 0.01);
    ASSERT_GT(filter->shape().bits, uint64_t{3} << 31);
    const auto keys = RandomKeys(64, 1);
    filter->Add(keys);
    for (const uint64_t key : keys) EXPECT_TRUE(filter->MayContain(key));
    EXPECT_EQ(std::ranges::count(Probe(*filter, keys), 1), keys.size());
    const auto high = filter->words().subspan((uint64_t{1} << 32) / 64);
    EXPECT_TRUE(std::ranges::any_of(high, [](uint64_t word) { return word != 0; }));
  }
}

TEST(Filter, ReadersBesideWritersSeeEveryKeyAddedBefore) {
  for (const FilterKind kind : kKinds) {
    const auto filter = Make(kind, 2000, 0.0001);
    const auto keys = RandomKeys(4000, 1);
    std::atomic<size_t> added{0};
    const std::jthread rival([&] {
      for (size_t i = 2000; i < keys.size(); ++i) filter->Add(keys[i]);
    });
    const std::jthread writer([&] {
      for (; added < 2000; ++added) filter->Add(keys[added]);
    });
    for (size_t seen = 0; seen < 2000;) {
      seen = added;
      ASSERT_EQ(std::ranges::count(Probe(*filter, {keys.data(), seen}), 1), seen);
    }
  }
}

}  // namespace
}  // namespace keysieve

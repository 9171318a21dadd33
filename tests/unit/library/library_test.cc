#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "keysieve/bloom_filter.h"
#include "keysieve/table_guard.h"

namespace keysieve {
namespace {

using Kind = BloomFilter::Kind;
using Outcome = TableGuard::Answer::Outcome;

std::vector<uint64_t> Range(uint64_t first, size_t count) {
  std::vector<uint64_t> keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

TEST(BloomFilter, MergesEstimatesSavesAndLoads) {
  const std::string path = testing::TempDir() + "filter-" + std::to_string(getpid());
  for (const Kind kind : {Kind::kBlocked, Kind::kClassic, Kind::kCounting}) {
    auto filter = BloomFilter::Create({.capacity = 20'000, .kind = kind});
    auto other = BloomFilter::Create({.capacity = 20'000, .kind = kind});
    filter->AddBatch(Range(0, 12'000));
    other->AddBatch(Range(8000, 12'000));
    const std::vector<std::string_view> words(3000, "word");
    EXPECT_EQ(other->AddBatch(words), 1);
    ASSERT_TRUE(filter->Merge(*other).ok());
    EXPECT_FALSE(
        filter->Merge(*BloomFilter::Create({.capacity = 20'000, .kind = kind, .seed = 1})).ok());
    ASSERT_TRUE(filter->Save(path).ok());

    const auto loaded = BloomFilter::Load(path);
    EXPECT_NEAR(static_cast<double>(loaded->EstimatedCount()), 20'000, 400);
    EXPECT_NEAR(loaded->EstimatedRate(), 0.01, 0.001);
    static std::array<bool, 20'000> answers;
    loaded->MayContainBatch(Range(0, 20'000), answers.data());
    EXPECT_EQ(std::count(answers.begin(), answers.end(), true), 20'000);
    answers = {};
    loaded->MayContainBatch(words, answers.data());
    EXPECT_EQ(std::count(answers.begin(), answers.end(), true), 3000);
    EXPECT_EQ(filter->Remove(uint64_t{1}).ok(), kind == Kind::kCounting);
  }
  std::filesystem::remove(path);
}

TEST(BloomFilter, RemovingKeysThatWereAddedNeverDeniesOthers) {
  auto filter = BloomFilter::Create({.capacity = 30, .kind = Kind::kCounting});  // It saturates.
  std::mt19937_64 random(1);
  std::vector<uint64_t> held;
  for (int step = 0; step < 3000; ++step) {
    if (held.empty() || random() % 100 < (step < 1500 ? 70 : 30)) {
      filter->Add(held.emplace_back(random() % 200));
    } else {
      std::swap(held[random() % held.size()], held.back());
      ASSERT_TRUE(filter->Remove(held.back()).ok());
      held.pop_back();
    }
    for (const uint64_t key : held) ASSERT_TRUE(filter->MayContain(key));
  }
}

struct Shop {
  TableGuard::Table table() {
    const auto load = [this](std::span<const std::string> keys) {
      const std::lock_guard lock(mutex);
      if (broken) throw std::runtime_error("the disk is on fire");
      loaded += keys.size();
      std::map<std::string, std::string> found;
      for (const std::string& key : keys) {
        if (rows.contains(key)) found[key] = rows[key];
      }
      return found;
    };
    const auto scan = [this](const auto& visit) -> Status {
      const std::lock_guard lock(mutex);
      if (broken) return Error{"no scan"};
      for (const auto& [key, row] : rows) visit(key);
      return {};
    };
    return {load, scan};
  }
  void Put(const std::string& key, const std::string& row) {
    const std::lock_guard lock(mutex);
    rows[key] = row;
  }

  std::mutex mutex;
  std::map<std::string, std::string> rows = {{"\xff\x01", "binary"}};
  std::atomic<bool> broken = false;
  size_t loaded = 0;
};

TEST(TableGuard, KeepsAbsentKeysOffTheTableAndNeverCallsAFailureAbsent) {
  Shop shop;
  shop.Put("7", "old");
  auto guard = TableGuard::Start(shop.table(), {});
  for (int key = 100; key < 2000; ++key)
    EXPECT_EQ(guard->Get(std::to_string(key)).outcome, Outcome::kAbsent);
  EXPECT_EQ(guard->Get("\xff\x01").text, "binary");
  EXPECT_LT(shop.loaded, 20);

  shop.broken = true;
  EXPECT_EQ(guard->Get("7").outcome, Outcome::kUnavailable);
  EXPECT_FALSE(guard->Rebuild().ok());
  EXPECT_EQ(TableGuard::Start(shop.table(), {}).error().message, "no scan");
  shop.broken = false;
  EXPECT_EQ(guard->Get("7").text, "old");
  shop.Put("8", "unannounced");
  EXPECT_TRUE(guard->Rebuild().ok());
  EXPECT_EQ(guard->Get("8").text, "unannounced");
}

TEST(TableGuard, FindsEveryAnnouncedWriteWhileItGrows) {
  Shop shop;
  auto guard = TableGuard::Start(shop.table(), {.loads_per_second = 1'000'000});
  std::vector<std::jthread> writers;
  for (const char* prefix : {"a", "b", "c"}) {
    writers.emplace_back([&, prefix] {
      for (int i = 0; i < 1500; ++i) {
        const std::string key = prefix + std::to_string(i / 2);
        shop.Put(key, std::to_string(i));
        ASSERT_TRUE(guard->Announce(key).ok());
        ASSERT_EQ(guard->Get(key).text, std::to_string(i));
      }
    });
  }
}

}  // namespace
}  // namespace keysieve

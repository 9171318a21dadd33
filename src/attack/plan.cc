#include "attack/plan.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/text.h"
#include "tool/progress_bar.h"

namespace keysieve {
namespace {

constexpr size_t kMostRealKeys = 2'000'000;

// Its keys are a uniform sample of the table's, in random order.
struct Sample {
  std::vector<Key> keys;
  uint64_t rows = 0;
  int64_t highest = 0;
};

Result<Sample> TakeSample(Source& source, std::mt19937_64& random) {
  KS_ASSIGN(const uint64_t expected, source.CountRows({}));
  const ProgressBar bar("Sampling");
  const size_t room = kMostRealKeys * source.scan_passes();
  Sample sample;
  uint64_t visited = 0;
  const auto visit = [&](std::span<const Key> keys) {
    for (const Key& key : keys) {
      if (key.spelling.size() > kMaxKeyBytes) continue;
      if (source.codec().type() == KeyType::kInteger) {
        sample.highest = std::max(sample.highest, KeyCodec::ToSigned(key).value_or(0));
      }
      if (visited++ < room) {
        sample.keys.push_back(key);
      } else if (const uint64_t place = random() % visited; place < room) {
        sample.keys[place] = key;
      }
    }
    bar.Show(visited / source.scan_passes(), expected);
    return true;
  };
  KS_ASSIGN(sample.rows, source.Scan(visit, {}));
  // A scan may visit a key more than once. Nor can every stored key be put in a request.
  std::erase_if(sample.keys, [&source](const Key& key) {
    Key asked;
    return key.spelling.empty() || !source.codec().Parse(key.spelling, asked).ok() ||
           asked.id != key.id;
  });
  std::ranges::sort(sample.keys, {}, &Key::id);
  const auto repeats = std::ranges::unique(sample.keys, {}, &Key::id);
  sample.keys.erase(repeats.begin(), repeats.end());
  std::ranges::shuffle(sample.keys, random);
  if (sample.keys.size() > kMostRealKeys) sample.keys.resize(kMostRealKeys);
  return sample;
}

// An integer a little above the highest. For other types, 64 random bits or more.
std::string MakeUp(KeyType type, const Sample& sample, uint64_t serial, std::mt19937_64& random) {
  if (type == KeyType::kInteger) {
    return Cat(static_cast<uint64_t>(sample.highest) + sample.rows + 1 + serial);
  }
  const size_t like = sample.keys[random() % sample.keys.size()].id.size();
  std::string bytes(type == KeyType::kText ? 8 : std::clamp<size_t>(like, 8, kMaxKeyBytes / 2), 0);
  std::ranges::generate(bytes, [&random] { return static_cast<char>(random()); });
  return ToHex(bytes);
}

}  // namespace

Result<AttackPlan> PlanAttack(Source& source, const AttackShape& shape) {
  std::mt19937_64 random(1);  // So that runs can be compared.
  KS_ASSIGN(Sample sample, TakeSample(source, random));
  if (sample.keys.empty()) return Error{"the table has no rows to look up"};

  const auto absent_requests =
      static_cast<uint64_t>(std::llround(static_cast<double>(shape.requests) * shape.absent_share));
  std::vector<Key> absent((absent_requests + 1) / 2);
  for (size_t i = 0; i < absent.size(); ++i) {
    KS_TRY(source.codec().Parse(MakeUp(source.codec().type(), sample, i, random), absent[i]));
  }

  AttackPlan plan{.table_rows = sample.rows, .real_keys = sample.keys.size()};
  std::vector<double> weights(plan.real_keys, 1);
  for (size_t i = 0; shape.zipf && i < weights.size(); ++i)
    weights[i] /= static_cast<double>(i + 1);
  std::discrete_distribution<uint32_t> real(weights.begin(), weights.end());
  for (uint64_t i = 0; i < shape.requests; ++i) {
    plan.requests.push_back(i < absent_requests
                                ? static_cast<uint32_t>(plan.real_keys + random() % absent.size())
                                : real(random));
  }
  std::ranges::shuffle(plan.requests, random);
  plan.keys = std::move(sample.keys);
  std::ranges::move(absent, std::back_inserter(plan.keys));
  return plan;
}

}  // namespace keysieve

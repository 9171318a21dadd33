#include "attack/plan.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/text.h"
#include "key/composite.h"
#include "tool/progress_bar.h"

namespace keysieve {
namespace {

constexpr size_t kMostRealKeys = 2'000'000;

// Gives `plan` its real keys: a uniform sample of the table's, in random order.
Status TakeSample(Source& source, std::mt19937_64& random, AttackPlan& plan) {
  KS_ASSIGN(const uint64_t expected, source.CountRows({}));
  const ProgressBar bar("Sampling");
  const size_t room = kMostRealKeys * source.scan_passes();
  const std::span<const KeyCodec> parts = source.codec().parts();
  uint64_t visited = 0;
  const auto visit = [&](std::span<const Key> keys) {
    for (const Key& key : keys) {
      if (key.spelling.size() > kMaxKeyBytes) continue;
      if (parts.back().is_integer()) {
        const auto last = KeyCodec::ToSigned(SplitKey(key, parts.size()).back());
        plan.highest = std::max(plan.highest, last.value_or(0));
      }
      if (visited++ < room) {
        plan.keys.push_back(key);
      } else if (const uint64_t place = random() % visited; place < room) {
        plan.keys[place] = key;
      }
    }
    bar.Show(visited / source.scan_passes(), expected);
    return true;
  };
  KS_ASSIGN(plan.table_rows, source.Scan(visit, {}));
  // A scan may visit a key more than once. Nor can every stored key be put in a request.
  std::erase_if(plan.keys, [&source](const Key& key) {
    Key asked;
    return key.spelling.empty() || !source.codec().Parse(key.spelling, asked).ok() ||
           asked.id != key.id;
  });
  std::ranges::sort(plan.keys, {}, &Key::id);
  const auto repeats = std::ranges::unique(plan.keys, {}, &Key::id);
  plan.keys.erase(repeats.begin(), repeats.end());
  std::ranges::shuffle(plan.keys, random);
  if (plan.keys.size() > kMostRealKeys) plan.keys.resize(kMostRealKeys);
  plan.real_keys = plan.keys.size();
  return {};
}

// A real key with another last part: an integer a little above the highest, or for other types, 64
// random bits or more.
std::string MakeUp(const KeyCodec& codec, const AttackPlan& plan, uint64_t serial,
                   std::mt19937_64& random) {
  std::string number = Cat(static_cast<uint64_t>(plan.highest) + plan.table_rows + 1 + serial);
  if (codec.is_integer()) return number;
  const std::vector<Key> real =
      SplitKey(plan.keys[random() % plan.real_keys], codec.parts().size());
  const KeyType type = codec.parts().back().type();
  std::string bytes(
      type == KeyType::kText ? 8 : std::clamp<size_t>(real.back().id.size(), 8, kMaxKeyBytes / 2),
      0);
  std::ranges::generate(bytes, [&random] { return static_cast<char>(random()); });
  std::vector<std::string> parts(real.size());
  std::ranges::transform(real, parts.begin(), &Key::spelling);
  parts.back() = type == KeyType::kInteger ? number : ToHex(bytes);
  return JoinSpellings(parts);
}

}  // namespace

Result<AttackPlan> PlanAttack(Source& source, const AttackShape& shape) {
  std::mt19937_64 random(1);  // So that runs can be compared.
  AttackPlan plan;
  KS_TRY(TakeSample(source, random, plan));
  if (plan.keys.empty()) return Error{"the table has no rows to look up"};

  const auto absent_requests =
      static_cast<uint64_t>(std::llround(static_cast<double>(shape.requests) * shape.absent_share));
  const uint64_t absent_keys = (absent_requests + 1) / 2;
  for (uint64_t i = 0; i < absent_keys; ++i) {
    const std::string spelling = MakeUp(source.codec(), plan, i, random);
    KS_TRY(source.codec().Parse(spelling, plan.keys.emplace_back()));
  }

  std::vector<double> weights(plan.real_keys, 1);
  for (size_t i = 0; shape.zipf && i < weights.size(); ++i)
    weights[i] /= static_cast<double>(i + 1);
  std::discrete_distribution<uint32_t> real(weights.begin(), weights.end());
  const uint64_t choices = std::max<uint64_t>(absent_keys, 1);
  for (uint64_t i = 0; i < shape.requests; ++i) {
    const auto key = i < absent_requests ? plan.real_keys + random() % choices : real(random);
    plan.requests.push_back(static_cast<uint32_t>(key));
  }
  std::ranges::shuffle(plan.requests, random);
  return plan;
}

}  // namespace keysieve

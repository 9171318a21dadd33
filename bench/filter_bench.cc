// The blocked filter and the exact set beside Boost.Bloom's fastest layouts, each sized for 1%
// false positives. All get huge pages, the same keys and batches of 1,024. They take turns, round
// after round, so that a noisy neighbour slows all of them alike.

#include <algorithm>
#include <boost/bloom.hpp>
#include <cstdio>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "filter/filter.h"
#include "filter/key_set.h"
#include "filter/pages.h"

namespace keysieve {
namespace {

constexpr double kRate = 0.01;
constexpr size_t kBatch = 1024;
constexpr size_t kProbes = 1 << 22;
constexpr int kRounds = 31;

template <typename T>
struct HugePageAllocator {
  using value_type = T;
  // NOLINTBEGIN(readability-identifier-naming): the standard names these.
  T* allocate(size_t count) {
    Pages pages = std::move(*Pages::Allocate(count * sizeof(T)));
    auto* start = reinterpret_cast<T*>(pages.words());
    Live().emplace(start, std::move(pages));
    return start;
  }
  void deallocate(T* start, size_t /*count*/) { Live().erase(start); }
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const HugePageAllocator&) const = default;

  static std::map<T*, Pages>& Live() {
    static std::map<T*, Pages> live;
    return live;
  }
};

template <typename Layout>
class BoostBloom {
 public:
  explicit BoostBloom(size_t keys) : filter_(keys, kRate) {}
  void Add(std::span<const uint64_t> keys) { filter_.insert(keys.begin(), keys.end()); }
  void Probe(std::span<const uint64_t> keys, uint8_t* answers) const {
    filter_.may_contain(keys.begin(), keys.end(),
                        [&answers](uint64_t, bool answer) { *answers++ = answer ? 1 : 0; });
  }
  size_t bits() const { return filter_.capacity(); }

 private:
  boost::bloom::filter<uint64_t, 1, Layout, 0, boost::hash<uint64_t>,
                       HugePageAllocator<unsigned char>>
      filter_;
};

class Blocked {
 public:
  Blocked(size_t keys, CpuPath path)
      : filter_(
            std::move(*Filter::Create(*PlanFilter(FilterKind::kBlocked, keys, kRate), 1, path))) {}
  void Add(std::span<const uint64_t> keys) { filter_->Add(keys); }
  void Probe(std::span<const uint64_t> keys, uint8_t* answers) const {
    filter_->MayContain(keys, answers);
  }
  size_t bits() const { return filter_->shape().bits; }

 private:
  std::unique_ptr<Filter> filter_;
};

// What a guard with filter = "auto" makes of dense ids, with its headroom.
class Exact {
 public:
  Exact(size_t keys, CpuPath path)
      : set_(KeySet::Over({.capacity = CapacityFor(keys),
                           .rate = kRate,
                           .exact = std::make_shared<ExactSet>(1, CapacityFor(keys), path)},
                          FilterKind::kAuto)) {}
  void Add(std::span<const uint64_t> keys) {
    ids_.clear();
    for (const uint64_t& key : keys) ids_.emplace_back(reinterpret_cast<const char*>(&key), 8);
    set_->Add(ids_);
  }
  void Probe(std::span<const uint64_t> keys, uint8_t* answers) const {
    set_->MayContain(keys, answers);
  }
  size_t bits() const { return 8 * set_->bytes(); }

 private:
  std::unique_ptr<KeySet> set_;
  std::vector<std::string_view> ids_;
};

// The limit that memory sets for dense ids: one array, which checks no range and cannot grow.
class BareBitmap {
 public:
  explicit BareBitmap(size_t keys)
      : words_(keys * 10 / 9 / 64 + 2), pages_(std::move(*Pages::Allocate(8 * words_))) {}
  void Add(std::span<const uint64_t> keys) {
    for (const uint64_t key : keys) pages_.words()[key / 64] |= uint64_t{1} << key % 64;
  }
  void Probe(std::span<const uint64_t> keys, uint8_t* answers) const {
    constexpr size_t kAhead = 128;
    const uint64_t* const words = pages_.words();
    for (size_t i = 0; i < keys.size() + kAhead; ++i) {
      if (i < keys.size()) __builtin_prefetch(words + keys[i] / 64, /*rw=*/0, /*locality=*/2);
      if (i >= kAhead)
        answers[i - kAhead] = words[keys[i - kAhead] / 64] >> keys[i - kAhead] % 64 & 1;
    }
  }
  size_t bits() const { return 64 * words_; }

 private:
  size_t words_;
  Pages pages_;
};

// Random 64-bit keys, or ids from 1 up of which a tenth are missing.
struct Keys {
  std::vector<uint64_t> OfRound(int round) const {
    const size_t first = count * round / kRounds;
    std::vector<uint64_t> keys(count * (round + 1) / kRounds - first);
    std::ranges::generate(keys, std::mt19937_64(1000 + round));
    for (size_t i = 0; dense && i < keys.size(); ++i) keys[i] = (first + i) * 10 / 9 + 1;
    return keys;
  }
  // Absent. A dense one is in a gap, anywhere in the range.
  uint64_t Absent(uint64_t random) const { return dense ? random % (count / 9) * 10 : random; }

  size_t count;
  bool dense;
};

struct Entrant {
  std::string name;
  std::function<size_t()> bits;
  std::function<void(std::span<const uint64_t>, uint8_t*)> probe;
  std::function<void(std::span<const uint64_t>)> add;
  std::vector<double> nanoseconds;  // A key, in each round.
  std::vector<double> insert_nanoseconds;
  size_t false_positives = 0;
};

template <typename Subject, typename... Args>
Entrant Enter(const std::string& name, size_t count, Args... args) {
  const auto filter = std::make_shared<Subject>(count, args...);
  return {name, [filter] { return filter->bits(); },
          [filter](std::span<const uint64_t> batch, uint8_t* answers) {
            filter->Probe(batch, answers);
          },
          [filter](std::span<const uint64_t> batch) { filter->Add(batch); }};
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void Compare(const Keys& kind) {
  namespace bloom = boost::bloom;
  const size_t count = kind.count;
  std::vector<Entrant> entrants = {
      Enter<BoostBloom<bloom::fast_multiblock32<8>>>("Boost fast_multiblock32<8>", count),
      Enter<BoostBloom<bloom::fast_multiblock64<8>>>("Boost fast_multiblock64<8>", count),
      Enter<BoostBloom<bloom::block<uint64_t, 5>>>("Boost block<uint64_t, 5>", count)};
  const size_t peers = entrants.size();
  for (const auto& [path, name] :
       {std::pair(CpuPath::kAvx512, "AVX-512"), std::pair(CpuPath::kAvx2, "AVX2"),
        std::pair(CpuPath::kPortable, "portable")}) {
    if (path > BestCpuPath()) continue;
    entrants.push_back(Enter<Blocked>(Cat("keysieve blocked, ", name), count, path));
    if (kind.dense) entrants.push_back(Enter<Exact>(Cat("keysieve exact, ", name), count, path));
  }
  if (kind.dense) entrants.push_back(Enter<BareBitmap>("A bare bitmap", count));

  std::vector<uint64_t> batch(kBatch);
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<uint64_t> keys = kind.OfRound(round);
    const size_t end = keys.size();
    for (Entrant& entrant : entrants) {
      Duration took{0};
      for (size_t at = 0; at < end; at += kBatch) {
        const size_t size = std::min(kBatch, end - at);
        std::copy_n(&keys[at], size, batch.begin());
        const TimePoint start = SystemClock().Now();
        entrant.add({batch.data(), size});
        took += SystemClock().Now() - start;
      }
      entrant.insert_nanoseconds.push_back(Seconds(took) * 1e9 / static_cast<double>(end));
    }
  }

  std::vector<uint8_t> answers(kBatch);
  for (int round = 0; round < kRounds; ++round) {
    const std::vector<uint64_t> keys = kind.OfRound(round);
    for (const Entrant& entrant : entrants) {
      entrant.probe({keys.data(), kBatch}, answers.data());
      if (std::ranges::count(answers, 0) > 0) std::printf("%s LOST KEYS\n", entrant.name.c_str());
    }
  }
  for (int round = 0; round < kRounds; ++round) {
    for (Entrant& entrant : entrants) {
      // Keys arrive in the CPU's cache, as those of a request do. Making them is not timed.
      std::mt19937_64 random(2 + round);
      Duration took{0};
      for (size_t done = 0; done < kProbes; done += kBatch) {
        std::ranges::generate(batch, [&] { return kind.Absent(random()); });
        const TimePoint start = SystemClock().Now();
        entrant.probe(batch, answers.data());
        took += SystemClock().Now() - start;
        entrant.false_positives += std::ranges::count(answers, 1);
      }
      entrant.nanoseconds.push_back(Seconds(took) * 1e9 / kProbes);
    }
  }

  const auto best_peer = [&](std::vector<double> Entrant::* times) {
    double best = Median(entrants[0].*times);
    for (size_t i = 1; i < peers; ++i) best = std::min(best, Median(entrants[i].*times));
    return best;
  };
  std::printf("\nBatches in %zu %s; the median of %d rounds; ns a key, and times Boost's best\n",
              count, kind.dense ? "dense ids" : "keys", kRounds);
  std::printf("%-28s %10s %16s %14s %14s\n", "", "bits a key", "false positives", "lookup",
              "insert");
  for (const Entrant& entrant : entrants) {
    const double lookup = Median(entrant.nanoseconds);
    const double insert = Median(entrant.insert_nanoseconds);
    std::printf("%-28s %10.2f %15.3f%% %8.2f %5.2f %8.2f %5.2f\n", entrant.name.c_str(),
                static_cast<double>(entrant.bits()) / static_cast<double>(count),
                100.0 * static_cast<double>(entrant.false_positives) / kProbes / kRounds, lookup,
                best_peer(&Entrant::nanoseconds) / lookup, insert,
                best_peer(&Entrant::insert_nanoseconds) / insert);
  }
}

}  // namespace
}  // namespace keysieve

// An argument is the number of keys, 100,000 or more. `dense` after it leaves out the random keys.
int main(int argc, char** argv) {
  if (argc > 1) {
    const size_t count = keysieve::ParseNumber<size_t>(argv[1]).value_or(0);
    if (count < 100'000 || (argc > 2 && std::string_view(argv[2]) != "dense")) return 2;
    if (argc == 2) keysieve::Compare({count, false});
    keysieve::Compare({count, true});
    return 0;
  }
  keysieve::Compare({500'000, false});
  for (const bool dense : {false, true}) keysieve::Compare({100'000'000, dense});
}

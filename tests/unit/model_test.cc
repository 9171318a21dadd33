// Interleaves writes, feed delays and breaks, failing reads, rebuilds and lookups at random, and
// holds every answer against the table's history.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr int kKeys = 24;

struct Verdict {
  std::vector<std::string> violations;
  std::map<std::string, int> answers;  // How many of each outcome and step.
};

class Simulation {
 public:
  Simulation(uint64_t seed, bool with_fence, Verdict& verdict)
      : seed_(seed),
        random_(seed),
        world_({.filter = seed % 5 == 0 ? std::nullopt : std::optional(FilterKind::kBlocked),
                .ttl = 2s,
                .null_ttl = seed % 7 == 0 ? 0s : 1s,
                .consistency = seed % 3 == 0 ? Consistency::kBounded : Consistency::kStrict,
                .max_staleness = 20ms},
               {.connections = 3, .max_wait = 200ms, .max_queued = 8, .max_batch = 4}),
        verdict_(verdict) {
    world_.db.fence_skips_the_feed = !with_fence;
    world_.db.meanwhile = [this] {
      for (int steps = Below(6); steps > 0; --steps) Step();
    };
  }

  void Run() {
    for (int i = 0; i < 1500; ++i) Step();
    world_.db.meanwhile = [] {};
    world_.db.feed_down = world_.db.reads_fail = world_.db.scans_fail = false;
    while (!held_.empty()) LandOne();
    for (const Asked& asked : asked_) world_.Finish(*asked.lookup);
    Judge();
    CheckCachesAreFresh();
  }

 private:
  struct Version {
    TimePoint from;
    std::optional<std::string> row;
  };
  struct Asked {
    std::shared_ptr<Lookup> lookup;
    std::vector<int> keys;
    TimePoint arrival;
  };

  int Below(size_t limit) { return static_cast<int>(random_() % std::max<size_t>(limit, 1)); }

  void Step() {
    const std::vector<std::pair<int, std::function<void()>>> actions = {
        {120, [&] { Write(); }},
        {200, [&] { Ask(); }},
        {50, [&] { world_.db.DeliverOne(); }},
        {80, [&] { Exclusively(fencing_, [&] { world_.fence.Send(); }); }},
        {120, [&] { ReadOne(); }},
        {120, [&] { LandOne(); }},
        {400, [&] { world_.executor.RunOne(); }},
        {60, [&] { world_.clock.Advance(Below(20) == 0 ? 150ms : 4ms); }},
        {25, [&] { Exclusively(building_, [&] { world_.rebuilder.Step(); }); }},
        {10, [&] { world_.guard->RequestRebuild(); }},
        {2, [&] { world_.db.LoseChanges(); }},
        {15, [&] { world_.db.feed_down = Below(6) == 0; }},
        {15, [&] { world_.db.reads_fail = Below(6) == 0; }},
        {15, [&] { world_.db.scans_fail = Below(8) == 0; }},
    };
    int total = 0;
    for (const auto& action : actions) total += action.first;
    int pick = Below(total);
    std::ranges::find_if(actions, [&](const auto& a) { return (pick -= a.first) < 0; })->second();
    Judge();
  }

  static void Exclusively(bool& busy, const std::function<void()>& action) {
    if (std::exchange(busy, true)) return;
    action();
    busy = false;
  }

  void Write() {
    last_written_ = Below(kKeys);
    std::optional<std::string> row;
    if (Below(5) < 2) {
      row = Cat(last_written_, ".", history_[last_written_].size());
      world_.db.Put(Cat(last_written_), *row);
    } else {
      world_.db.Erase(Cat(last_written_));
    }
    history_[last_written_].push_back({world_.clock.Now(), row});
  }

  void Ask() {
    Asked asked{.arrival = world_.clock.Now()};
    std::vector<std::string> texts;
    for (int count = 1 + Below(3); count > 0; --count) {
      asked.keys.push_back(Below(2) == 0 ? last_written_ : Below(kKeys));
      texts.push_back(Cat(Below(2) == 0 ? "" : "00", asked.keys.back()));
    }
    asked.lookup = world_.Ask(texts, Below(4) == 0 ? Lookup::Kind::kCheck : Lookup::Kind::kRows);
    asked_.push_back(std::move(asked));
  }

  void ReadOne() {
    if (auto read = world_.StartRead()) held_.push_back(std::move(*read));
  }

  void LandOne() {
    if (held_.empty()) return;
    std::swap(held_[Below(held_.size())], held_.back());
    CompleteBatch(std::move(held_.back()), world_.budget);
    held_.pop_back();
  }

  // The promise: "absent" is allowed only if the row did not exist at some time from `since` on.
  bool WasAbsent(int key, TimePoint since) const {
    for (auto version = history_[key].rbegin(); version != history_[key].rend(); ++version) {
      if (!version->row) return true;
      if (version->from < since) return false;
    }
    return true;
  }

  void Judge() {
    const GuardOptions& options = world_.guard->options();
    const bool bounded = options.consistency == Consistency::kBounded;
    std::erase_if(asked_, [&](const Asked& asked) {
      if (!Finished(*asked.lookup)) return false;
      for (size_t i = 0; i < asked.keys.size(); ++i) {
        const Answer& answer = asked.lookup->answers()[i];
        const int key = asked.keys[i];
        const TimePoint since = asked.arrival - (bounded ? options.max_staleness : 0s);
        ++verdict_.answers[Describe({answer.outcome, answer.step, false, false, kNoText})];
        if (answer.outcome == Outcome::kAbsent && !WasAbsent(key, since)) Violation(key, answer);
        if (answer.outcome == Outcome::kFound &&
            std::ranges::count(history_[key], std::optional(*answer.text), &Version::row) == 0) {
          Violation(key, answer);
        }
      }
      return true;
    });
  }

  // Once the guard has recovered and the feed has passed, every answer is the table's.
  void CheckCachesAreFresh() {
    while (world_.guard->status().generation == 0 || world_.guard->trust().view()->gap) {
      world_.guard->RequestRebuild();
      world_.rebuilder.Step();
    }
    world_.fence.Send();
    for (int key = 0; key < kKeys; ++key) {
      const Answer answer = world_.Get(Cat(key));
      const auto row = answer.text ? std::optional(*answer.text) : std::nullopt;
      if (row != (history_[key].empty() ? std::nullopt : history_[key].back().row)) {
        Violation(key, answer);
      }
    }
  }

  void Violation(int key, const Answer& answer) {
    verdict_.violations.push_back(Cat("seed ", seed_, ", key ", key, ": ", Describe(answer)));
  }

  static inline const SharedText kNoText = std::make_shared<const std::string>("row");

  const uint64_t seed_;
  std::mt19937_64 random_;
  World world_;
  Verdict& verdict_;
  std::array<std::vector<Version>, kKeys> history_;
  std::vector<Asked> asked_;
  std::vector<FinishedRead> held_;
  int last_written_ = 0;
  bool fencing_ = false;
  bool building_ = false;
};

TEST(Model, NoInterleavingBreaksThePromise) {
  Verdict verdict;
  for (uint64_t seed = 1; seed <= 150; ++seed) Simulation(seed, true, verdict).Run();
  EXPECT_EQ(verdict.violations, std::vector<std::string>());
  for (const char* kind : {"absent by filter", "absent by null-cache", "absent by database",
                           "found row by cache", "found row by database", "maybe by filter",
                           "unavailable by database", "unavailable by shed"}) {
    EXPECT_GT(verdict.answers[kind], 500) << kind;
  }
}

TEST(Model, CatchesAFenceThatDoesNotWaitForTheFeed) {
  Verdict verdict;
  for (uint64_t seed = 1; seed <= 5; ++seed) Simulation(seed, false, verdict).Run();
  EXPECT_TRUE(std::ranges::any_of(verdict.violations, [](const std::string& violation) {
    return violation.ends_with("absent by filter");
  }));
}

}  // namespace
}  // namespace keysieve

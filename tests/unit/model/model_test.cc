// Interleaves writes, changes of the key's type, feed delays and breaks, failing and lagging reads,
// rebuilds, shadow mode, learning, preloads and an unreliable shared cache at random. Meanwhile it
// asks in every way that can say "absent", and holds each answer against the table's history. The
// seed also picks whether keys have two parts, several rows or a condition. tests/mutants shows
// that it can fail.

#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/random.h"
#include "base/text.h"
#include "gate/visit.h"
#include "guard/check.h"
#include "mirror/file_keeper.h"
#include "query/question.h"
#include "sync/learner.h"
#include "sync/preloader.h"
#include "weighted_actions.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr int kKeys = 24;
// In an integer column the first three are one key, and the last is malformed. In a text column
// they are four keys.
constexpr std::array kPrefixes = {"", "00", "+", "x"};

struct Findings {
  std::vector<std::string> violations;
  std::map<std::string, int> answers;  // How many of each outcome and step.
};

// It answers late, and with any value that the name ever had.
struct UnreliableCache final : SharedCache {
  void Get(const std::string& name, std::function<void(std::optional<std::string>)> done) override {
    executor->Post([this, name, done] {
      const std::vector<std::string>& values = ever[name];
      if (values.empty()) return done(std::nullopt);
      done(random() % 4 == 0 ? values[random() % values.size()] : values.back());
    });
  }
  void Put(const std::string& name, std::string value, Duration /*ttl*/) override {
    ever[name].push_back(std::move(value));
  }
  void Erase(const std::string& /*name*/) override {}

  Executor* executor = nullptr;
  std::mt19937 random;
  std::map<std::string, std::vector<std::string>> ever;
};

class Simulation {
 public:
  Simulation(uint64_t seed, bool with_fence, Findings& findings)
      : seed_(seed),
        random_(seed),
        world_({.table = {.table = "t",
                          .key = composite() ? std::vector<std::string>{"a", "b"}
                                             : std::vector<std::string>{"a"}},
                .filter = seed % 5 == 0 ? std::nullopt
                                        : std::optional(seed % 11 < 5 ? FilterKind::kBlocked
                                                                      : FilterKind::kAuto),
                .ttl = 2s,
                .null_ttl = seed % 7 == 0 ? 0s : 1s,
                .preload = seed % 13 < 5 ? Preload::kAlways : Preload::kAuto,
                .consistency = seed % 3 == 0 ? Consistency::kBounded : Consistency::kStrict,
                .max_staleness = 20ms,
                .reject_malformed_keys = seed % 4 < 2,
                .routes = {composite() ? "/c/{a}/{b}" : "/c/{a}"},
                .miss_allowance = 0.1},
               {.connections = 3, .max_wait = 200ms, .max_queued = 8, .max_batch = 4},
               CodecOf(KeyType::kInteger), seed % 2 == 0 ? &shared_ : nullptr),
        findings_(findings) {
    routes_.Add(gated_);
    tables_.Add(*world_.guard);
    shared_.executor = &world_.executor;
    world_.db.unique = seed % 23 >= 6;
    world_.db.conditional = seed % 29 < 9;
    world_.db.fence_skips_the_feed = !with_fence;
    world_.db.meanwhile = [this] {
      for (int steps = Below(6); steps > 0; --steps) Step();
      for (int writes = preloading_ ? Below(4) : 0; writes > 0; --writes) WriteAndDeliver();
    };
    if (seed % 5 == 1) keeper_.emplace(*world_.guard, mirror_path_, no_threads_);
  }

  void Run() {
    for (int i = 0; i < 1500; ++i) Step();
    world_.db.meanwhile = [] {};
    world_.db.feed_down = world_.db.reads_fail = world_.db.reads_lag = world_.db.scans_fail = false;
    while (!held_.empty()) CompleteOne();
    for (const Question& question : questions_) world_.Finish(*question.asked);
    for (const GateVisit& each : visits_) each.visit->GiveUp();
    Judge();
    findings_.answers["learned"] += static_cast<int>(world_.guard->tally().learned.Sum());
    findings_.answers["preloaded"] += static_cast<int>(world_.guard->tally().preloaded.Sum());
    CheckCachesAreFresh();
    for (const char* ending : {"", ".lock"}) std::filesystem::remove(mirror_path_ + ending);
  }

 private:
  struct Version {
    TimePoint from;
    std::optional<std::string> row;
  };
  struct Question {
    std::vector<std::string> keys;
    std::string way;
    TimePoint arrival;
    TimePoint rows_as_of;  // Unless they are marked stale, rows must be at least this new.
    bool in_shadow;        // Ever since the arrival.
    bool fresh;
    std::shared_ptr<Asked> asked;
  };

  struct GateVisit {
    Question question;
    std::shared_ptr<Visit> visit;
  };

  int Below(size_t limit) { return static_cast<int>(random_() % std::max<size_t>(limit, 1)); }

  bool composite() const { return seed_ % 19 < 5; }
  KeyCodec CodecOf(KeyType last) const {
    return composite() ? KeyCodec::Of({KeyCodec(KeyType::kInteger), KeyCodec(last)})
                       : KeyCodec(last);
  }
  std::string Spelled(int number, const char* prefix = "") const {
    return composite() ? Cat(number % 3, ":", prefix, number / 3) : Cat(prefix, number);
  }

  void Step() {
    RunOneOf(actions_, random_);
    Judge();
  }

  static void Exclusively(bool& busy, const std::function<void()>& action) {
    if (std::exchange(busy, true)) return;
    action();
    busy = false;
  }

  void Build() {
    Exclusively(building_, [&] { world_.rebuilder.Step(); });
  }

  // One that `codec` can parse, if it is given.
  std::string SomeKey(int number, const KeyCodec* codec) {
    const bool any = codec == nullptr || !codec->parts().back().is_integer();
    return Spelled(number, kPrefixes[Below(2) == 0 ? 0 : Below(kPrefixes.size() - (any ? 0 : 1))]);
  }

  void Record(int number) {
    for (const char* prefix : kPrefixes) {
      const std::string key = Spelled(number, prefix);
      history_[key].push_back({world_.clock.Now(), world_.db.RowOf(key)});
    }
  }

  void Write() {
    last_written_ = Below(kKeys);
    const std::string key = SomeKey(last_written_, &world_.db.codec());
    const int place = world_.db.unique ? 0 : Below(2);
    const int kind = Below(5);
    if (kind < (world_.db.conditional ? 4 : 2)) {
      world_.db.Put(key, Cat("row ", ++rows_written_), place, /*matches=*/kind < 2);
    } else {
      world_.db.Erase(key, place);
    }
    Record(last_written_);
  }

  void WriteAndDeliver() {
    Write();
    Exclusively(fencing_, [&] { world_.fence.Send(); });
  }

  // Often the guard is rebuilt at once, while requests with keys of the old type still wait.
  void ChangeKeyType() {
    world_.db.ChangeKeyType(CodecOf(
        world_.db.codec().parts().back().is_integer() ? KeyType::kText : KeyType::kInteger));
    for (int number = 0; number < kKeys; ++number) Record(number);
    if (Below(2) == 0 || building_) return;
    const auto meanwhile = std::exchange(world_.db.meanwhile, [] {});
    world_.rebuilder.Request();
    Build();
    world_.db.meanwhile = meanwhile;
  }

  void SetShadow(bool shadow) {
    world_.guard->SetShadow(shadow);
    for (Question& question : questions_) question.in_shadow &= shadow;
    for (GateVisit& each : visits_) each.question.in_shadow &= shadow;
  }

  void Ask() {
    const auto [evidence, view] = world_.guard->Observe();
    const bool check = Below(3) == 0;
    const bool fresh = !check && Below(3) == 0;
    Question question{.way = check ? "an integer check" : "a lookup",
                      .arrival = world_.clock.Now(),
                      .rows_as_of = evidence.complete ? evidence.current_to : TimePoint::min(),
                      .in_shadow = evidence.shadow,
                      .fresh = fresh};
    if (fresh) question.rows_as_of = question.arrival;
    for (int count = 1 + Below(3); count > 0; --count) {
      const int number = Below(2) == 0 ? last_written_ : Below(kKeys);
      question.keys.push_back(SomeKey(number, check ? nullptr : &view->source->codec()));
      const bool plain =
          view->source->codec().is_integer() && std::isdigit(question.keys.back()[0]) != 0;
      if (check && !plain) question.way = "a check";
    }
    const Way checks = seed_ % 17 < 8 ? Way::kCheck : Way::kRehearsedCheck;
    const Way looks_up = fresh ? Way::kFreshLookup : Way::kLookup;
    question.asked = world_.Ask(question.keys, check ? checks : looks_up);
    questions_.push_back(std::move(question));
  }

  // Half of the URLs are unclear.
  void AskGate() {
    const auto [evidence, view] = world_.guard->Observe();
    const std::string key =
        SomeKey(Below(2) == 0 ? last_written_ : Below(kKeys), &view->source->codec());
    std::string target = Cat("/c/", key, Below(2) == 0 ? "" : ";");
    std::ranges::replace(target, ':', '/');
    const auto visit = std::make_shared<Visit>(world_.guard, world_.executor);
    visits_.push_back(
        {{.keys = {key}, .arrival = world_.clock.Now(), .in_shadow = evidence.shadow}, visit});
    visit->Start(routes_, {.target = target, .client = "10.0.0.1"});
  }

  // It is judged when it is answered, as of its arrival also if the guard is bounded.
  void AskQueryGuard() {
    const std::vector<std::string> keys = {SomeKey(last_written_, nullptr),
                                           SomeKey(Below(kKeys), nullptr)};
    query::Statement statement{std::string(kFakeSession),
                               composite() ? "SELECT * FROM t WHERE (shop, id) IN ((?, ?), (?, ?))"
                                           : "SELECT * FROM t WHERE id IN (?, ?)"};
    for (const std::string& key : keys) {
      for (const std::string_view part : Split(key, ':'))
        statement.parameters.push_back({query::Value::Kind::kText, std::string(part)});
    }
    const auto question = std::make_shared<query::Question>(world_.guard, world_.executor);
    const auto judge = [this, keys, &asked = *question, arrival = world_.clock.Now()] {
      if (asked.answer() == query::Question::Answer::kMaybe) return;
      ++findings_.answers["absent by the query guard"];
      if (world_.guard->shadow() && asked.answer() == query::Question::Answer::kAbsent)
        Violation(keys[0], "in shadow mode: the query guard");
      for (const std::string& key : keys) {
        if (!WasSo(key, std::nullopt, arrival)) Violation(key, "the query guard denies a row");
      }
    };
    question->OnDone(judge);
    if (question->Start(tables_, statement, uncovered_)) judge();
  }

  void HurryOne() {
    if (!visits_.empty()) visits_[Below(visits_.size())].visit->HurryIfLate(1s);
  }

  // Returns false if it is not decided yet.
  bool JudgeVisit(const GateVisit& each) {
    const auto& [question, visit] = each;
    if (!visit->passage()) return false;
    const std::string kind =
        Cat(kPassageNames[static_cast<size_t>(*visit->passage())], " by the gate");
    ++findings_.answers[kind];
    if (*visit->passage() < Passage::kShadowed) return true;
    if (!world_.guard->Observe().evidence.trusted())
      ++findings_.answers["stopped without the feed"];
    if (!WasSo(question.keys[0], std::nullopt, AsOf(question)))
      Violation(question.keys[0], "a row is " + kind);
    if (question.in_shadow && visit->passage() != Passage::kShadowed)
      Violation(question.keys[0], "in shadow mode: " + kind);
    return true;
  }

  // As another process would, which may still have an older file open.
  void AskMirror() {
    if (!keeper_) return;
    if (const auto file = File::Open(mirror_path_, O_RDONLY); file.ok() && Below(4) == 0) {
      mirror_ = *MirrorFile::Open(*file);
    }
    const TimePoint now = world_.clock.Now();
    for (int number = 0; number < kKeys && mirror_ && mirror_->leased(now); ++number) {
      const std::string key = SomeKey(number, nullptr);
      if (mirror_->MayContain(key)) continue;
      ++findings_.answers["absent in the file mirror"];
      if (!WasSo(key, std::nullopt, now - world_.guard->options().max_staleness)) {
        Violation(key, "the file mirror denies a row");
      }
    }
  }

  void ReadOne() {
    if (auto read = world_.StartRead()) held_.push_back(std::move(*read));
  }

  void CompleteOne() {
    if (held_.empty()) return;
    std::swap(held_[Below(held_.size())], held_.back());
    CompleteBatch(std::move(held_.back()), world_.budget);
    held_.pop_back();
  }

  // Whether the key had that row, or none, at some time from `since` on.
  bool WasSo(const std::string& key, const std::optional<std::string>& row, TimePoint since) {
    const std::vector<Version>& versions = history_[key];
    for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
      if (version->row == row) return true;
      if (version->from < since) return false;
    }
    return !row;
  }

  void Judge() {
    std::erase_if(visits_, std::bind_front(&Simulation::JudgeVisit, this));
    std::erase_if(questions_, [&](const Question& question) {
      if (!question.asked->request->finished()) return false;
      const std::vector<Answer> answers = question.asked->answers();
      for (size_t i = 0; i < answers.size(); ++i) Judge(question, question.keys[i], answers[i]);
      JudgeRehearsal(question);
      return true;
    });
  }

  TimePoint AsOf(const Question& question) const {
    const GuardOptions& options = world_.guard->options();
    const bool bounded = options.consistency == Consistency::kBounded && !question.fresh;
    return question.arrival - (bounded ? options.max_staleness : 0s);
  }

  void JudgeRehearsal(const Question& question) {
    const auto* check = dynamic_cast<const Check*>(question.asked->request.get());
    if (check == nullptr || check->overruled() == 0) return;
    ++findings_.answers["would deny"];
    const auto absent = [&](const auto& key) { return WasSo(key, std::nullopt, AsOf(question)); };
    if (std::cmp_less(std::ranges::count_if(question.keys, absent), check->overruled())) {
      Violation(question.keys[0], "shadow mode says that it would deny a row");
    }
  }

  void Judge(const Question& question, const std::string& key, const Answer& answer) {
    const std::string kind = Describe({answer.outcome, answer.step, false, false, kNoText});
    ++findings_.answers[kind];
    if (answer.outcome == Outcome::kAbsent) {
      ++findings_.answers["absent in " + question.way];
      findings_.answers["absent composite key"] += composite() ? 1 : 0;
      findings_.answers["absent key that is not unique"] += world_.db.unique ? 0 : 1;
      findings_.answers["absent under a condition"] += world_.db.conditional ? 1 : 0;
      if (!WasSo(key, std::nullopt, AsOf(question))) {
        Violation(key, Cat(question.way, " denies a row: ", kind));
      }
      if (!question.in_shadow) return;
      ++findings_.answers["absent in shadow mode"];
      if (answer.step != Step::kDatabase) Violation(key, "in shadow mode: " + kind);
    } else if (answer.outcome == Outcome::kFound) {
      if (question.fresh) ++findings_.answers["fresh " + kind];
      const bool excused = answer.stale && !question.fresh;
      if (WasSo(key, std::string(*answer.text), excused ? TimePoint::min() : question.rows_as_of))
        return;
      Violation(key, Cat(question.fresh ? "fresh, " : "", "a wrong or old row: ", kind));
    }
  }

  // Once the guard has recovered and the feed has passed, every answer is the table's.
  void CheckCachesAreFresh() {
    for (world_.fence.Send(); !world_.guard->trust().view()->complete(); world_.fence.Send()) {
      world_.rebuilder.Request();
      world_.rebuilder.Step();
    }
    for (int number = 0; number < kKeys; ++number) {
      const Answer answer = world_.Get(Spelled(number));
      const auto row = answer.outcome == Outcome::kFound ? std::optional<std::string>(*answer.text)
                                                         : std::nullopt;
      if (row != world_.db.RowOf(Spelled(number)))
        Violation(Spelled(number), "at rest: " + Describe(answer));
    }
  }

  void Violation(const std::string& key, const std::string& what) {
    findings_.violations.push_back(Cat("seed ", seed_, ", key ", key, ": ", what));
  }

  static inline const SharedText kNoText{"row"};

  // With their weights.
  const WeightedActions actions_ = {
      {120, [this] { Write(); }},
      {200, [this] { Ask(); }},
      {60, [this] { AskGate(); }},
      {15, [this] { HurryOne(); }},
      {60, [this] { AskQueryGuard(); }},
      {50, [this] { world_.db.DeliverOne(); }},
      {80, [this] { Exclusively(fencing_, [&] { world_.fence.Send(); }); }},
      {120, [this] { ReadOne(); }},
      {120, [this] { CompleteOne(); }},
      {500, [this] { world_.executor.RunOne(); }},
      {60, [this] { world_.clock.Advance(Below(20) == 0 ? 150ms : 4ms); }},
      {25, [this] { Build(); }},
      {10, [this] { world_.rebuilder.Request(); }},
      {2, [this] { world_.db.LoseChanges(); }},
      {3, [this] { ChangeKeyType(); }},
      {10, [this] { SetShadow(Below(6) == 0); }},
      {15, [this] { world_.guard->trust().view()->caches->DropRows(); }},  // As if evicted.
      {15, [this] { world_.db.feed_down = Below(6) == 0; }},
      {15, [this] { world_.db.reads_fail = Below(6) == 0; }},
      {15, [this] { world_.db.reads_lag = Below(12) == 0; }},
      {15, [this] { world_.db.scans_fail = Below(8) == 0; }},
      {10, [this] { keeper_ ? keeper_->CopyIfDue() : NextRun(); }},
      {40, [this] { keeper_ ? keeper_->Renew() : NextRun(); }},
      {40, [this] { AskMirror(); }},
      {30, [this] { learner_.Step(); }},
      {30, [this] { Exclusively(preloading_, [&] { preloader_.Run(Lane::kScan); }); }},
  };

  const uint64_t seed_;
  std::mt19937_64 random_;
  UnreliableCache shared_;
  World world_;
  Findings& findings_;
  GatedGuard gated_{world_.guard};
  Routes routes_;
  query::GuardedTables tables_;
  query::Uncovered uncovered_;
  Learner learner_{world_.guard};
  Preloader preloader_{*world_.guard};
  const std::string mirror_path_ = Cat(testing::TempDir(), "keysieve-model-", RandomSeed());
  Scheduler no_threads_{{0, 0, 0, 0}};
  std::optional<FileKeeper> keeper_;
  std::shared_ptr<const MirrorFile> mirror_;
  std::map<std::string, std::vector<Version>> history_;
  std::vector<Question> questions_;
  std::vector<GateVisit> visits_;
  std::vector<FinishedRead> held_;
  int last_written_ = 0;
  int rows_written_ = 0;
  bool fencing_ = false;
  bool building_ = false;
  bool preloading_ = false;
};

TEST(Model, NoInterleavingBreaksThePromise) {
  Findings findings;
  // One fault shows in several ways, so the first violation does not end the search.
  for (uint64_t seed = 1, failures = 0; seed <= 400 && failures < 40; ++seed) {
    EXPECT_NO_THROW(Simulation(seed, true, findings).Run()) << "seed " << seed;
    failures += findings.violations.size();
    for (const std::string& violation : std::exchange(findings.violations, {})) {
      ADD_FAILURE() << violation;
    }
  }
  for (const char* kind :
       {"absent by filter", "absent by null-cache", "absent by database", "found row by cache",
        "found row by database", "maybe by filter", "unavailable by database",
        "unavailable by shed", "found row by redis", "absent in a check",
        "absent in an integer check", "absent in shadow mode", "absent in the file mirror",
        "fresh found row by cache", "preloaded", "absent composite key",
        "absent key that is not unique", "absent under a condition"}) {
    EXPECT_GT(findings.answers[kind], 500) << kind;
  }
  for (const char* kind :
       {"learned", "would deny", "denied by the gate", "refused by the gate",
        "shadowed by the gate", "stopped without the feed", "absent by the query guard"}) {
    EXPECT_GT(findings.answers[kind], 50) << kind;
  }
}

TEST(Model, CatchesAFenceThatDoesNotWaitForTheFeed) {
  Findings findings;
  for (uint64_t seed = 1; seed <= 5; ++seed) Simulation(seed, false, findings).Run();
  EXPECT_TRUE(std::ranges::any_of(findings.violations, [](const std::string& violation) {
    return violation.ends_with("absent by filter");
  }));
}

}  // namespace
}  // namespace keysieve

#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "shard_world.h"
#include "sync/learner.h"
#include "sync/preloader.h"
#include "weighted_actions.h"

// As model_test.cc, for a sharded guard. Rows move between shards and servers, tables come, change
// and go, servers fail, and builds run among all that. Few keys make the races common.
namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr int kKeys = 4;

struct Findings {
  std::vector<std::string> violations;
  std::map<std::string, int> seen;
};

class ShardSimulation {
 public:
  ShardSimulation(uint64_t seed, Findings& findings)
      : seed_(seed),
        random_(seed),
        world_({.table = {.all_rows = seed % 3 == 1},
                .filter = seed % 11 == 0 ? std::nullopt
                                         : std::optional(seed % 2 == 0 ? FilterKind::kBlocked
                                                                       : FilterKind::kAuto),
                .ttl = seed % 5 < 3 ? 0s : 2s,
                .null_ttl = 1s,
                .preload = Preload::kAlways,
                .consistency = seed % 7 < 3 ? Consistency::kBounded : Consistency::kStrict,
                .max_staleness = 20ms},
               /*unique=*/seed % 3 == 0),
        findings_(findings) {
    for (Host* host : {&world_.a, &world_.b}) {
      host->server.meanwhile = [this] {
        for (int steps = Below(5); steps > 0; --steps) Step();
      };
    }
  }

  void Run() {
    for (int i = 0; i < 1500; ++i) Step();
    for (Host* host : {&world_.a, &world_.b}) {
      host->server.meanwhile = [] {};
      host->server.down = false;
    }
    while (!held_.empty()) CompleteOne();
    for (const Question& question : questions_) world_.Finish(*question.asked);
    Judge();
    CheckAtRest();
  }

 private:
  using Host = ShardWorld::Host;
  struct Place {
    bool operator==(const Place&) const = default;

    Host* host;
    std::string table;
  };
  struct Row {
    int key;
    Place place;
    TimePoint born;
    TimePoint died = TimePoint::max();
    std::optional<Place> prepared_in;
  };
  struct Question {
    int key;
    TimePoint as_of;
    TimePoint rows_as_of;
    std::shared_ptr<Asked> asked;
  };

  int Below(size_t limit) { return static_cast<int>(random_() % std::max<size_t>(limit, 1)); }
  Host& SomeHost() { return Below(2) == 0 ? world_.a : world_.b; }

  Place SomePlace() {
    Host& host = SomeHost();
    return {&host, std::next(host.server.tables.begin(), Below(host.server.tables.size()))->first};
  }

  // The numbers of the key's rows that have existed ever since then.
  std::vector<int> RowsOf(int key, TimePoint since = TimePoint::max()) const {
    std::vector<int> numbers;
    for (int i = 0; i < std::ssize(rows_); ++i) {
      if (rows_[i].key == key && rows_[i].born < since && rows_[i].died == TimePoint::max())
        numbers.push_back(i);
    }
    return numbers;
  }

  void Step() {
    RunOneOf(actions_, random_);
    Judge();
  }

  void Write() {
    const int key = Below(kKeys);
    const std::vector<int> numbers = RowsOf(key);
    if (numbers.size() < (seed_ % 3 == 0 ? 1 : 2) && Below(2) == 0) {
      const Place place = SomePlace();
      place.host->server.Insert(place.table, key, static_cast<int>(rows_.size()));
      rows_.push_back({key, place, world_.clock.Now()});
    } else if (!numbers.empty() && !rows_[numbers[0]].prepared_in) {
      Row& row = rows_[numbers[0]];
      row.place.host->server.Erase(row.place.table, key, numbers[0]);
      row.died = world_.clock.Now();
    }
  }

  // A move that is prepared is logged now, and ends with a later call.
  void Move() {
    const std::vector<int> numbers = RowsOf(Below(kKeys));
    if (numbers.empty()) return;
    const int number = numbers[Below(numbers.size())];
    Row& row = rows_[number];
    const Place to = row.prepared_in.value_or(SomePlace());
    if (to == row.place) return;
    if (std::exchange(row.prepared_in, std::nullopt)) {
      to.host->server.CommitPrepared();
    } else {
      const bool prepares = Below(3) == 0 && std::ranges::none_of(rows_, [](auto& r) {
                              return r.prepared_in.has_value();
                            });
      to.host->server.Insert(to.table, row.key, number, prepares);
      if (prepares) row.prepared_in = to;
      if (prepares) return;
    }
    row.place.host->server.Erase(row.place.table, row.key, number);
    row.place = to;
    ++findings_.seen["moves"];
  }

  void Drop() {
    const Place place = SomePlace();
    const auto in_a_move = [&](const Row& row) {
      return row.prepared_in && (row.place == place || row.prepared_in == place);
    };
    if (place.host->server.tables.size() == 1 || std::ranges::any_of(rows_, in_a_move)) return;
    place.host->server.Drop(place.table);
    for (Row& row : rows_) {
      if (row.place == place) row.died = std::min(row.died, world_.clock.Now());
    }
  }

  void Alter() {
    const Place place = SomePlace();
    place.host->server.Alter(place.table);
  }

  void Ask() {
    const Evidence evidence = world_.guard.Observe().evidence;
    const Way way =
        std::array{Way::kLookup, Way::kLookup, Way::kFreshLookup, Way::kCheck}[Below(4)];
    const GuardOptions& options = world_.guard.options();
    const bool fresh = way == Way::kFreshLookup;
    const TimePoint now = world_.clock.Now();
    const bool bounded = options.consistency == Consistency::kBounded && !fresh;
    const int key = Below(kKeys);
    const TimePoint rows_as_of = fresh               ? now
                                 : evidence.complete ? evidence.current_to
                                                     : TimePoint::min();
    questions_.push_back(
        {key, now - (bounded ? options.max_staleness : 0s), rows_as_of, world_.Ask(key, way)});
  }

  void ReadOne() {
    Host& host = SomeHost();
    if (auto read = world_.StartRead(host)) held_.emplace_back(&host, std::move(*read));
  }

  void CompleteOne() {
    if (held_.empty()) return;
    std::swap(held_[Below(held_.size())], held_.back());
    auto [host, read] = std::move(held_.back());
    held_.pop_back();
    CompleteBatch(std::move(read), host->budget);
  }

  void Build() {
    if (std::exchange(building_, true)) return;
    world_.rebuilder.Step();
    building_ = false;
  }

  void Judge() {
    std::erase_if(questions_, [&](const Question& question) {
      if (!question.asked->request->finished()) return false;
      Judge(question, question.asked->answers()[0]);
      return true;
    });
  }

  void Judge(const Question& question, const Answer& answer) {
    const std::string kind =
        Describe({answer.outcome, answer.step, false, false, SharedText("row")});
    ++findings_.seen[kind];
    if (answer.outcome == Outcome::kAbsent && !RowsOf(question.key, question.as_of).empty())
      Violation(question.key, "it denies a row: " + kind);
    if (answer.outcome != Outcome::kFound) return;

    std::set<int> served;
    for (const std::string_view number : Split(Trim(*answer.text, "[]"), ','))
      served.insert(std::stoi(std::string(number)));
    const TimePoint since = answer.stale ? TimePoint::min() : question.rows_as_of;
    for (const int number : served) {
      if (rows_[number].key != question.key || rows_[number].died < since)
        Violation(question.key, "a wrong or old row: " + kind);
    }
    if (!world_.guard.options().table.all_rows) return;
    ++findings_.seen["lists"];
    if (!std::ranges::includes(served, RowsOf(question.key, since)))
      Violation(question.key, "a list lacks a row: " + kind);
  }

  void CheckAtRest() {
    world_.guard.SetShadow(false);
    for (world_.SendFences(); !world_.guard.trust().view()->complete(); world_.SendFences()) {
      world_.clock.Advance(10s);
      world_.rebuilder.Step();
    }
    for (int key = 0; key < kKeys; ++key) {
      const std::vector<int> numbers = RowsOf(key);
      std::vector<std::string> texts(numbers.size());
      std::ranges::transform(numbers, texts.begin(), [](int number) { return Cat(number); });
      const bool all = world_.guard.options().table.all_rows;
      const Answer answer = world_.Get(key);
      const bool right = texts.empty()
                             ? answer.outcome == Outcome::kAbsent
                             : *answer.text == (all ? Cat("[", Join(texts, ","), "]") : texts[0]);
      if (!right) Violation(key, "at rest: " + Describe(answer));
    }
  }

  void Violation(int key, const std::string& what) {
    findings_.violations.push_back(Cat("seed ", seed_, ", key ", key, ": ", what));
  }

  // With their weights.
  const WeightedActions actions_ = {
      {50, [this] { Write(); }},
      {250, [this] { Move(); }},
      {150, [this] { Ask(); }},
      {60, [this] { SomeHost().server.DeliverOne(); }},
      {150, [this] { SomeHost().fence.Send(); }},
      {250, [this] { ReadOne(); }},
      {250, [this] { CompleteOne(); }},
      {300, [this] { world_.executor.RunOne(); }},
      {60, [this] { world_.clock.Advance(Below(10) == 0 ? 400ms : 4ms); }},
      {50, [this] { Build(); }},
      {15, [this] { world_.rebuilder.Request(); }},
      {40, [this] { world_.Follow(); }},
      {4, [this] { SomeHost().server.Create(Cat("t", Below(4))); }},
      {3, [this] { Alter(); }},
      {3, [this] { Drop(); }},
      {1, [this] { SomeHost().server.LoseChanges(); }},
      {15, [this] { SomeHost().server.down = Below(10) == 0; }},
      {10, [this] { world_.guard.SetShadow(Below(10) == 0); }},
      {20, [this] { learner_.Step(); }},
      {20, [this] { preloader_.Run(Lane::kScan); }},
  };

  const uint64_t seed_;
  std::mt19937_64 random_;
  ShardWorld world_;
  Findings& findings_;
  Learner learner_{world_.made.guard};
  Preloader preloader_{world_.guard};
  std::vector<Row> rows_;  // By number.
  std::vector<Question> questions_;
  std::vector<std::pair<Host*, FinishedRead>> held_;
  bool building_ = false;
};

TEST(Model, NoInterleavingOfShardsBreaksThePromise) {
  Findings findings;
  for (uint64_t seed = 1, failures = 0; seed <= 600 && failures < 20; ++seed) {
    EXPECT_NO_THROW(ShardSimulation(seed, findings).Run()) << "seed " << seed;
    failures += findings.violations.size();
    for (const std::string& violation : std::exchange(findings.violations, {}))
      ADD_FAILURE() << violation;
  }
  for (const char* kind :
       {"absent by filter", "absent by null-cache", "absent by database", "found row by cache",
        "found row by database", "unavailable by shed", "lists", "moves"}) {
    EXPECT_GT(findings.seen[kind], 300) << kind;
  }
}

}  // namespace
}  // namespace keysieve

#include "server/history.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.h"
#include "query/question.h"
#include "server/catalog.h"

namespace keysieve {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr std::array<std::string_view, 6> kLoadNames = {
    "keys", "statements", "failures", "scanned", "fences", "fence_microseconds"};
constexpr std::array<std::string_view, 3> kDirectNames = {"keys", "stopped", "leaked"};
constexpr std::array<std::string_view, 2> kUnguardedNames = {"unrouted", "uncovered"};

std::vector<uint64_t> LoadOf(const ServedDatabase& database) {
  const Budget::Ended reads = database.budget->ended();
  return {reads.keys,
          reads.statements,
          reads.failures,
          database.scanned_keys(),
          database.fence->sent(),
          static_cast<uint64_t>(database.fence->time_taken() / 1us)};
}

std::vector<uint64_t> SumsOf(std::span<const Counter> counters) {
  std::vector<uint64_t> sums(counters.size());
  std::ranges::transform(counters, sums.begin(), &Counter::Sum);
  return sums;
}

json::object GrowthOf(std::span<const std::string_view> fields, std::vector<uint64_t> before,
                      const std::vector<uint64_t>& now) {
  json::object growth;
  before.resize(now.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (now[i] > before[i]) growth[fields[i]] = now[i] - before[i];
  }
  return growth;
}

}  // namespace

std::vector<uint64_t> FatesOf(Guard& guard) {
  const auto count = [&guard](Step step, Outcome outcome) {
    return guard.tally().answers(step, outcome).Sum();
  };
  using enum Outcome;
  return {count(Step::kFilter, kAbsent),
          count(Step::kNullCache, kAbsent),
          count(Step::kCache, kFound),
          count(Step::kShared, kFound),
          count(Step::kDatabase, kFound) + count(Step::kDatabase, kAbsent),
          count(Step::kFilter, kMaybe),
          guard.tally().malformed.Sum(),
          count(Step::kShed, kUnavailable),
          count(Step::kDatabase, kUnavailable) + count(Step::kCache, kUnavailable)};
}

int64_t History::WallMilliseconds(TimePoint time) const {
  return (started_at.time_since_epoch() + (time - start_)) / 1ms;
}

void History::Record(const Service& service, TimePoint now) {
  const auto catalog = service.catalog.Get();
  const MutexLock lock(mutex_);
  auto before = std::exchange(totals_, {});
  decltype(before) after;
  json::object second;
  // A second has only what has grown.
  const auto add = [&](std::string_view series, const std::string& name,
                       std::span<const std::string_view> fields, Totals totals) {
    Totals& earlier = before[{series, name}];
    if (earlier.since != totals.since) earlier = {};
    if (json::object growth = GrowthOf(fields, std::move(earlier.counts), totals.counts);
        !growth.empty())
      second.emplace(series, json::object()).first->value().get_object()[name] = std::move(growth);
    after[{series, name}] = std::move(totals);
  };
  for (const auto& [name, served] : catalog->guards) {
    const WallTime since = served->started_at;
    const Tally& tally = served->guard->tally();
    const auto& [keys, stopped, leaked] = tally.direct;
    add("guards", name, kFateNames, {since, FatesOf(*served->guard)});
    add("gates", name, kPassageNames, {since, SumsOf(served->requests)});
    add("queries", name, query::Question::kAnswerNames, {since, SumsOf(tally.queries)});
    add("direct", name, kDirectNames, {since, {keys.Sum(), stopped.Sum(), leaked.Sum()}});
  }
  add("unguarded", "", kUnguardedNames,
      {{}, {service.unrouted.Sum(), service.uncovered.requests.Sum()}});
  json::array down;
  for (const ServedDatabase& database : catalog->databases) {
    if (database.problem()) down.emplace_back(database.name);
    add("databases", database.name, kLoadNames, {{}, LoadOf(database)});
  }
  totals_ = std::move(after);

  const int64_t start = WallMilliseconds(std::exchange(recorded_at_, now));
  const int64_t end = WallMilliseconds(now);
  // A longer one was a time in which the daemon did not run, and is left as a gap.
  if (end > start && end - start < 3s / 1ms) {
    seconds_.push_back({end, json::serialize(json::object{{"start", start},
                                                          {"end", end},
                                                          {"series", std::move(second)},
                                                          {"down", std::move(down)}})});
  }
  while (!seconds_.empty() && seconds_.front().end < end - 10min / 1ms) seconds_.pop_front();
}

std::string History::Json(int64_t after) const {
  std::string list;
  const MutexLock lock(mutex_);
  for (const Second& second : seconds_) {
    if (second.end > after) list.append(list.empty() ? "" : ",").append(second.json);
  }
  return Cat(R"({"now":)", WallMilliseconds(SystemClock().Now()), R"(,"seconds":[)", list, "]}");
}

}  // namespace keysieve

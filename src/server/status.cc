#include "server/http_call.h"

#include <fmt/chrono.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <numeric>

#include "base/text.h"
#include "base/version.h"
#include "guard/all_fences.h"
#include "query/question.h"

namespace keysieve {
namespace {

namespace json = boost::json;

json::value OrNull(const std::optional<std::string>& text) {
  return text ? json::value(*text) : json::value();
}

std::string UtcText(WallTime time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

json::object SettingsOf(const GuardOptions& options) {
  return {{"key", json::array(options.table.key.begin(), options.table.key.end())},
          {"indexed", options.table.indexed},
          {"has_feed", options.consistency != Consistency::kNoFeed},
          {"has_filter", options.filter.has_value()},
          {"audit_rate", options.audit_rate},
          {"has_audit", options.audit_rate > 0 && options.consistency != Consistency::kNoFeed}};
}

json::value LastFailure(const Tally& counts) {
  const auto failure = counts.last_failure();
  if (!failure) return nullptr;
  return json::object{{"reason", failure->reason}, {"at", UtcText(failure->at)}};
}

json::object Totals(Guard& guard) {
  json::object totals;
  const std::vector<uint64_t> fates = FatesOf(guard);
  for (size_t i = 0; i < fates.size(); ++i) totals[kFateNames[i]] = fates[i];
  return totals;
}

// A check's "maybe" is counted apart: its request goes on to the application.
json::object Answers(Guard& guard) {
  json::object answers;
  for (size_t step = 0; step < kStepNames.size(); ++step) {
    uint64_t sum = 0;
    for (const Outcome outcome : {Outcome::kFound, Outcome::kAbsent, Outcome::kUnavailable}) {
      sum += guard.tally().answers(static_cast<Step>(step), outcome).Sum();
    }
    answers[kStepNames[step]] = sum;
  }
  answers["passed"] = guard.tally().answers(Step::kFilter, Outcome::kMaybe).Sum();
  return answers;
}

json::value ObservedRate(const Tally& counts) {
  const auto passed = static_cast<double>(counts.false_positives.Sum());
  const double absent = passed + static_cast<double>(counts.true_negatives.Sum());
  return absent == 0 ? json::value() : json::value(passed / absent);
}

json::object FeedOf(const Fence& fence) {
  return {{"lag_seconds", Seconds(fence.lag())},
          {"fence_interval_seconds", Seconds(fence.interval())},
          {"fences", fence.sent()},
          {"fence_seconds", Seconds(fence.time_taken())}};
}

// Counts are added up. Of the times, it has the longest.
json::object FeedOfAll(std::span<const ServedDatabase> databases) {
  AllFences all;
  for (const ServedDatabase& database : databases) all.Add(database.name, *database.fence);
  return FeedOf(all);
}

json::value ShardsOf(const GuardOptions& options, const std::optional<ShardsReport>& shards) {
  if (!shards) return nullptr;
  json::object by_database;
  for (size_t i = 0; i < shards->tables.size(); ++i)
    by_database[options.databases[i]] = shards->tables[i];
  json::array attention;
  for (const auto& [database, table, loading, reason] : shards->attention) {
    attention.push_back(json::object{{"database", database},
                                     {"table", table.empty() ? json::value() : json::value(table)},
                                     {"state", loading ? "loading" : "untrusted"},
                                     {"reason", reason}});
  }
  return json::object{{"count", std::reduce(shards->tables.begin(), shards->tables.end())},
                      {"by_database", std::move(by_database)},
                      {"untrusted", shards->untrusted},
                      {"routing_bytes", shards->routing_bytes},
                      {"attention", std::move(attention)}};
}

json::value GateOf(const ServedGuard& served) {
  if (served.guard->options().routes.empty()) return nullptr;
  const TimePoint now = served.guard->context().clock.Now();
  json::object requests;
  for (size_t i = 1; i < kPassageNames.size(); ++i)
    requests[kPassageNames[i]] = served.requests[i].Sum();
  json::array clients;
  for (const auto& [client, misses] : served.allowance->Flooders(now))
    clients.push_back(json::object{{"client", client}, {"misses", misses}});
  return json::object{{"miss_allowance", served.allowance->rate()},
                      {"flood", served.allowance->flooded(now)},
                      {"requests", std::move(requests)},
                      {"clients", std::move(clients)}};
}

json::object QueriesOf(const Tally& counts) {
  json::object queries;
  for (size_t i = 0; i < counts.queries.size(); ++i)
    queries[query::Question::kAnswerNames[i]] = counts.queries[i].Sum();
  return queries;
}

json::array ListOf(const query::Uncovered& uncovered) {
  json::array list;
  for (const auto& [shape, reason, requests, last_asked] :
       uncovered.List(SystemClock().WallNow())) {
    list.push_back(json::object{{"statement", Trim(shape)},
                                {"reason", reason},
                                {"requests", requests},
                                {"last_asked", UtcText(last_asked)}});
  }
  return list;
}

json::object Describe(const ServedGuard& served) {
  Guard& guard = *served.guard;
  const Tally& counts = guard.tally();
  json::array most_requested;
  for (const auto& [key, requests] : guard.tally().absent_sample.MostRequested()) {
    most_requested.push_back(json::object{{"key", key}, {"requests", requests}});
  }
  const GuardReport status = served.report();
  json::array mirrors;
  for (const MirrorReport& mirror : status.mirrors) {
    mirrors.push_back(
        json::object{{"name", guard.options().mirrors[mirrors.size()].name},
                     {"state", MirrorReport::kStateNames[static_cast<size_t>(mirror.state)]},
                     {"builds", mirror.builds},
                     {"problem", OrNull(mirror.problem)}});
  }
  return {
      {"state", kTrustStateNames[static_cast<size_t>(status.state)]},
      {"reason", OrNull(status.reason)},
      {"generation", status.generation},
      {"filter", status.filter ? json::value(kFilterKindNames[static_cast<size_t>(*status.filter)])
                               : json::value()},
      {"keys", status.keys},
      {"capacity", status.capacity},
      {"filter_bytes", status.filter_bytes},
      {"filter_bypass", OrNull(status.filter_bypass)},
      {"predicted_false_positive_rate", status.predicted_rate},
      {"observed_false_positive_rate", ObservedRate(counts)},
      {"fill", status.fill},
      {"shadow", guard.shadow()},
      {"would_reject", counts.would_reject.Sum()},
      {"answers", Answers(guard)},
      {"totals", Totals(guard)},
      {"gate", GateOf(served)},
      {"queries", QueriesOf(counts)},
      {"started_at", UtcText(served.started_at)},
      {"settings", SettingsOf(guard.options())},
      {"row_error", OrNull(status.row_error)},
      {"last_failure", LastFailure(counts)},
      {"audit",
       json::object{{"checked", counts.audited.Sum()}, {"misses", counts.audit_misses.Sum()}}},
      {"most_requested_absent", std::move(most_requested)},
      {"rebuild", json::object{{"running", status.rebuild.running},
                               {"waiting", status.rebuild.waiting},
                               {"scanned", status.rebuild.scanned},
                               {"expected", status.rebuild.expected},
                               {"failures", status.rebuild.failures},
                               {"last_error", OrNull(status.rebuild.last_error)}}},
      {"preload",
       json::object{
           {"state", PreloadReport::kStateNames[static_cast<size_t>(status.preload.state)]},
           {"rows", status.preload.rows},
           {"loads", status.preload.loads}}},
      {"learned", counts.learned.Sum()},
      {"mirrors", std::move(mirrors)},
      {"databases",
       json::array(guard.options().databases.begin(), guard.options().databases.end())},
      {"shards", ShardsOf(guard.options(), status.shards)},
  };
}

}  // namespace

std::string StatusJson(const Service& service) {
  json::object guards;
  const auto catalog = service.catalog.Get();
  for (const auto& [name, guard] : catalog->guards) guards[name] = Describe(*guard);
  json::object databases;
  for (const ServedDatabase& served : catalog->databases) {
    json::object database = FeedOf(*served.fence);
    database["problem"] = OrNull(served.problem());
    const Budget::Ended reads = served.budget->ended();
    database["reads"] = reads.sent();
    database["failed_reads"] = reads.failures;
    database["scanned_keys"] = served.scanned_keys();
    databases[served.name] = std::move(database);
  }
  return json::serialize(json::object{{"version", Version()},
                                      {"started_at", UtcText(service.history.started_at)},
                                      {"reload_error", OrNull(*service.reload_error.Get())},
                                      {"guards", std::move(guards)},
                                      {"databases", std::move(databases)},
                                      {"uncovered", ListOf(service.uncovered)},
                                      {"unrouted", service.unrouted.Sum()},
                                      {"feed", FeedOfAll(catalog->databases)}});
}

}  // namespace keysieve

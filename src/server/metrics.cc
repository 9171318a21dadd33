#include "server/http_call.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <numeric>

#include "base/version.h"
#include "query/question.h"

namespace keysieve {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Scrape {
 public:
  // A name that ends in _total makes a counter, and any other a gauge.
  template <typename Number>
  void Add(const std::string& name, const char* help, Number value, Labels labels = {}) {
    const std::string full_name = "keysieve_" + name;
    auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using prometheus::MetricType;
      const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
      family = families_.insert(family, {full_name, help, type});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

constexpr auto kAnswerKinds = std::to_array<std::pair<Step, Outcome>>({
    {Step::kFilter, Outcome::kAbsent},
    {Step::kFilter, Outcome::kMaybe},
    {Step::kNullCache, Outcome::kAbsent},
    {Step::kCache, Outcome::kFound},
    {Step::kCache, Outcome::kUnavailable},
    {Step::kShared, Outcome::kFound},
    {Step::kDatabase, Outcome::kFound},
    {Step::kDatabase, Outcome::kAbsent},
    {Step::kDatabase, Outcome::kUnavailable},
    {Step::kShed, Outcome::kUnavailable},
});

void AddGuard(Scrape& scrape, const ServedGuard& served) {
  Guard& guard = *served.guard;
  const std::string& name = guard.options().name;
  for (const auto& [step, outcome] : kAnswerKinds) {
    scrape.Add("answers_total", "Keys answered, by where and how.",
               guard.tally().answers(step, outcome).Sum(),
               {{"guard", name},
                {"source", std::string(kStepNames[static_cast<size_t>(step)])},
                {"result", std::string(kOutcomeNames[static_cast<size_t>(outcome)])}});
  }
  const Labels labels = {{"guard", name}};
  const GuardReport status = served.report();
  scrape.Add("guard_trusted", "1 while the filter and the null cache may answer.",
             status.state == TrustState::kTrusted, labels);
  scrape.Add("filter_keys", "Keys in the table, as far as the filter knows.", status.keys, labels);
  scrape.Add("filter_capacity_keys", "Keys that the filter is sized for.", status.capacity, labels);
  scrape.Add("filter_bytes", "The filter's size.", status.filter_bytes, labels);
  scrape.Add("filter_fill_ratio", "The share of the capacity in use.", status.fill, labels);
  scrape.Add("filter_predicted_false_positive_ratio", "By the filter's fill.",
             status.predicted_rate, labels);
  const Tally& counts = guard.tally();
  scrape.Add("filter_true_negatives_total", "Absent keys of row lookups that the filter stopped.",
             counts.true_negatives.Sum(), labels);
  scrape.Add("filter_false_positives_total",
             "Absent keys of row lookups that the filter let through.",
             counts.false_positives.Sum(), labels);
  for (size_t i = 0; i < counts.queries.size(); ++i) {
    scrape.Add("queries_total", "Statements that the query guard answered.",
               counts.queries[i].Sum(),
               {{"guard", name}, {"answer", std::string(query::Question::kAnswerNames[i])}});
  }
  scrape.Add("malformed_keys_total", "Keys of requests that were refused for a key's form.",
             counts.malformed.Sum(), labels);
  scrape.Add("guard_shadow", "1 in shadow mode.", guard.shadow(), labels);
  scrape.Add("would_reject_total", "Keys that shadow mode let through.", counts.would_reject.Sum(),
             labels);
  scrape.Add("audit_checks_total", "Rejected keys checked against the table.", counts.audited.Sum(),
             labels);
  scrape.Add("audit_misses_total", "Rejected keys whose rows exist.", counts.audit_misses.Sum(),
             labels);
  scrape.Add("learned_total", "Keys that checks passed until they were found to be absent.",
             counts.learned.Sum(), labels);
  scrape.Add("preloaded_rows_total", "Rows that were read into the cache by ranges.",
             counts.preloaded.Sum(), labels);
  scrape.Add("build_failing", "1 while the last build has failed.",
             status.rebuild.last_error.has_value(), labels);
  scrape.Add("rows_failing", "1 while a column to serve is missing.", status.row_error.has_value(),
             labels);
  scrape.Add("builds_total", "Finished builds.", status.generation, labels);
  scrape.Add("build_failures_total", "Failed builds.", status.rebuild.failures, labels);
  for (size_t i = 0; i < status.mirrors.size(); ++i) {
    scrape.Add("mirror_fresh", "1 on the node that writes a mirror, while that is complete.",
               status.mirrors[i].state == MirrorReport::State::kFresh,
               {{"guard", name}, {"mirror", guard.options().mirrors[i].name}});
  }
  if (!status.shards) return;
  const std::vector<size_t>& tables = status.shards->tables;
  scrape.Add("shards", "Tables of a sharded guard.", std::reduce(tables.begin(), tables.end()),
             labels);
  scrape.Add("shards_untrusted", "Those that keep it from saying absent.", status.shards->untrusted,
             labels);
}

void AddGate(Scrape& scrape, const ServedGuard& served) {
  const GuardOptions& options = served.guard->options();
  if (options.routes.empty()) return;
  for (size_t i = 1; i < kPassageNames.size(); ++i) {
    scrape.Add("gate_requests_total", "Requests on the guard's routes, by what the gate did.",
               served.requests[i].Sum(),
               {{"guard", options.name}, {"verdict", std::string(kPassageNames[i])}});
  }
  const TimePoint now = served.guard->context().clock.Now();
  scrape.Add("gate_flood", "1 while misses come faster than miss_allowance.",
             served.allowance->flooded(now), {{"guard", options.name}});
  for (const auto& [client, misses] : served.allowance->Flooders(now)) {
    scrape.Add("gate_client_misses", "Recent misses of the heaviest clients that are stopped.",
               misses, {{"guard", options.name}, {"client", client}});
  }
}

void AddDatabase(Scrape& scrape, const ServedDatabase& database, const Labels& labels) {
  const auto& [name, fence, budget, problem, scanned_keys] = database;
  const Budget::Ended reads = budget->ended();
  scrape.Add("database_reads_total", "Statements sent to read rows.", reads.sent(), labels);
  scrape.Add("database_keys_total", "Keys that have left the queue for a read.", budget->keys(),
             labels);
  scrape.Add("database_failed_reads_total", "Reads that were sent and failed.", reads.failures,
             labels);
  scrape.Add("database_scanned_keys_total", "Keys that scans have read.", scanned_keys(), labels);
  scrape.Add("database_failing", "1 while the database is down or behind.", problem().has_value(),
             labels);
  scrape.Add("database_queued_keys", "Keys that wait for a read.", budget->queued(), labels);
  scrape.Add("fences_total", "Fences sent.", fence->sent(), labels);
  scrape.Add("fence_seconds_total", "Time that fences took.", Seconds(fence->time_taken()), labels);
  scrape.Add("feed_lag_seconds", "The age of the newest fence that has passed.",
             Seconds(fence->lag()), labels);
}

}  // namespace

std::string MetricsText(const Service& service) {
  Scrape scrape;
  const auto catalog = service.catalog.Get();
  for (const auto& [name, guard] : catalog->guards) {
    AddGuard(scrape, *guard);
    AddGate(scrape, *guard);
  }
  for (const ServedDatabase& database : catalog->databases) {
    const bool named = catalog->databases.size() > 1 || database.name != kDefaultDatabase;
    AddDatabase(scrape, database, named ? Labels{{"database", database.name}} : Labels());
  }
  scrape.Add("uncovered_queries_total", "Statements that clients asked about, and no guard covers.",
             service.uncovered.requests.Sum());
  scrape.Add("gate_unrouted_total", "Requests at the gate that match no route.",
             service.unrouted.Sum());
  scrape.Add("build_info", "Always 1.", 1, {{"version", std::string(Version())}});
  scrape.Add("start_time_seconds", "When the daemon started, since 1970.",
             std::chrono::system_clock::to_time_t(service.history.started_at));
  scrape.Add("reload_failing", "1 while the last reload was refused.",
             service.reload_error.Get()->has_value());
  const char* cache_help = "Memory that a cache uses.";
  scrape.Add("cache_bytes", cache_help, service.memory.rows.bytes(), {{"cache", "rows"}});
  scrape.Add("cache_bytes", cache_help, service.memory.nulls.bytes(), {{"cache", "nulls"}});
  scrape.Add("connections", "Open client connections.", service.server.connections());
  scrape.Add("buffered_bytes", "What counts against listen.max_buffered.",
             service.server.buffered_bytes());
  return scrape.Text();
}

}  // namespace keysieve

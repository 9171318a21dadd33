// The whole daemon with its real threads, for the sanitizers to watch.

#include <gtest/gtest.h>

#include <thread>

#include "attack/demo_table.h"
#include "attack/http_client.h"
#include "base/text.h"
#include "daemon/daemon.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

void LookUpNewestRows(const Daemon& daemon, const DemoTable& table, const std::stop_token& stop) {
  const auto client = HttpClient::Connect(daemon.http(), "", 60s);
  ASSERT_TRUE(client.ok());
  while (!stop.stop_requested()) {
    const int64_t newest = table.committed();
    for (const int64_t id : {newest, newest + 1, -newest}) {
      (*client)->Send("GET", Cat("/v1/lookup/coupon/", id), "");
    }
    (*client)->Send("GET", "/metrics", "");
    ASSERT_EQ((*client)->Receive()->status, 200);
    ASSERT_NE((*client)->Receive()->status, 503);
    ASSERT_EQ((*client)->Receive()->status, 404);
    ASSERT_EQ((*client)->Receive()->status, 200);
  }
}

TEST(Threads, LookupsBesideInsertsAndRebuildsFindEveryRow) {
  const auto table = std::move(*DemoTable::Create(500));
  Config config{
      .databases = {{kDefaultDatabase, {.endpoint = {.name = table->path(), .timeout = 30s}}}},
      .listen = {.http = {"127.0.0.1", 0}, .server = {.threads = 2}},
      .guards = {{.name = "coupon", .table = {"coupons", {"id"}}}}};
  const auto daemon = Daemon::Start(config);
  ASSERT_TRUE(daemon.ok()) << daemon.error().message;
  ServedGuard& served = *(*daemon)->service().catalog.Get()->guards.at("coupon");
  std::array<std::jthread, 3> clients;
  for (auto& client : clients) {
    client = std::jthread(
        [&](const std::stop_token& stop) { LookUpNewestRows(**daemon, *table, stop); });
  }
  while (served.report().generation < 20 || table->committed() < 1500) {
    ASSERT_TRUE(table->InsertOne().ok());
    served.RequestRebuild();
    std::this_thread::sleep_for(500us);
  }
  EXPECT_GT(served.guard->tally().answers(Step::kFilter, Outcome::kAbsent).Sum(), 0);
}

}  // namespace
}  // namespace keysieve

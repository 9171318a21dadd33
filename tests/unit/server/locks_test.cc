// Which mutexes a request takes. This program is linked with --wrap=pthread_mutex_lock.

#include <gtest/gtest.h>
#include <sched.h>

#include <set>

#include "served_world.h"
#include "server/catalog.h"

namespace {
std::set<const void*>* taken = nullptr;
}

extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  if (taken != nullptr) taken->insert(mutex);
  return __real_pthread_mutex_lock(mutex);
}

namespace keysieve {
namespace {

struct Locks : testing::Test {
  void SetUp() override {
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE && cores.size() < 2; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    if (cores.size() < 2) GTEST_SKIP() << "it takes two cores";
    world.db.Put("7", "{}");
    world.rebuilder.Step();
    world.fence.Send();
    world.Get("7");
  }
  void TearDown() override { sched_setaffinity(0, sizeof allowed, &allowed); }

  // Sends `request` on each of two cores, and counts the mutexes that both took.
  size_t Shared(decltype(NewHttpSession) new_session, std::string_view request,
                std::string_view reply) {
    std::array<std::set<const void*>, 2> by_core;
    for (size_t i = 0; i < 2; ++i) {
      cpu_set_t one{};
      CPU_SET(cores[i], &one);
      EXPECT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
      FakePeer peer(world.executor);
      const auto session = new_session(service, peer);
      taken = &by_core[i];
      for (size_t used = 0; used < request.size();) used += session->Consume(request.substr(used));
      taken = nullptr;
      EXPECT_TRUE(peer.replies.Sendable().starts_with(reply)) << request;
    }
    return std::ranges::count_if(by_core[0],
                                 [&](auto* mutex) { return by_core[1].contains(mutex); });
  }

  World world{{.name = "g",
               .consistency = Consistency::kBounded,
               .routes = {"/c/{key}"},
               .miss_allowance = 0.1}};
  const Service service = ServiceFor(world);
  cpu_set_t allowed{};
  std::vector<int> cores;
};

TEST_F(Locks, CoresShareNoneForAKeyThatTheFilterRejects) {
  ASSERT_TRUE(service.catalog.Get()->guards.at("g")->allowance->Allows("", "", world.clock.Now()));
  for (const std::string path : {"/v1/lookup/g/8", "/v1/check/g/8", "/v1/gate/c/8"}) {
    EXPECT_EQ(Shared(NewHttpSession,
                     "GET " + path + " HTTP/1.1\r\nHost: h\r\nKeysieve-Client: ::1\r\n\r\n",
                     "HTTP/1.1 404"),
              0);
  }
  EXPECT_EQ(Shared(NewRespSession, "GET g:8\r\n", "$-1"), 0);
  EXPECT_EQ(Shared(NewRespSession, "BF.EXISTS g 8\r\n", ":0"), 0);
}

TEST_F(Locks, TheyShareOneShardForACachedRow) {
  EXPECT_EQ(Shared(NewRespSession, "GET g:7\r\n", "$2"), 1);
}

}  // namespace
}  // namespace keysieve

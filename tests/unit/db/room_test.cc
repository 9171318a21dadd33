#include <gmock/gmock.h>

#include <future>
#include <set>
#include <thread>

#include "db/admission.h"
#include "db/server_pool.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using Opening = ServerPool::Opening;
using Owned = ServerPool::Owned;

Limits Mysql(int used) { return {Limit::OnConnections("max_connections", 151, used)}; }

Limits Postgres(int connections, int senders) {
  return {Limit::OnConnections("max_connections", 100, connections, 3),
          Limit::OnStreams("max_wal_senders", 10, senders)};
}

TEST(Limits, LeaveAFifthOfTheConnectionsAndTwoWalsenders) {
  EXPECT_TRUE(RequireRoom(Mysql(119), Need::kBasic, 1).ok());
  EXPECT_FALSE(RequireRoom(Mysql(120), Need::kBasic, 1).ok());
  EXPECT_TRUE(RequireRoom(Mysql(89), Need::kSpare, 1).ok());
  EXPECT_FALSE(RequireRoom(Mysql(90), Need::kSpare, 1).ok());
  EXPECT_TRUE(RequireRoom(Postgres(76, 10), Need::kBasic, 1).ok());
  EXPECT_FALSE(RequireRoom(Postgres(77, 0), Need::kBasic, 1).ok());
  EXPECT_TRUE(RequireRoom(Postgres(100, 7), Need::kStream, 1).ok());
  EXPECT_FALSE(RequireRoom(Postgres(1, 8), Need::kStream, 1).ok());
}

TEST(Limits, TheTightestSetsTheNumberOfNodes) {
  EXPECT_EQ(RoomForNodes(Mysql(1), {3, 0}).nodes, 39);
  EXPECT_EQ(RoomForNodes(Mysql(150), {3, 0}).nodes, 0);
  EXPECT_EQ(RoomForNodes(Postgres(1, 1), {2, 1}).nodes, 7);
  EXPECT_EQ(RoomForNodes(Postgres(70, 1), {2, 1}).nodes, 3);
  EXPECT_EQ(RoomForNodes(Postgres(1, 10), {1, 0}).nodes, 76);
}

struct SetClock final : Clock {
  TimePoint Now() const override { return now; }
  TimePoint now;
};

TEST(Admission, AFullServerIsTriedSeldomAndAtDifferentMoments) {
  std::set<TimePoint> last_tries;
  for (int node = 0; node < 10; ++node) {
    SetClock clock;
    Admission admission(clock, 1s);
    std::vector<TimePoint> tries;
    for (; clock.now < TimePoint(30s); clock.now += 1ms) {
      if (!admission.MayTry(Need::kBasic).ok()) continue;
      tries.push_back(clock.now);
      ASSERT_FALSE(admission.MayKeep(Need::kBasic, Mysql(121)).ok());
    }
    EXPECT_THAT(tries.size(), testing::AllOf(testing::Gt(8), testing::Lt(20)));
    EXPECT_FALSE(admission.WorthWaiting(Need::kBasic));
    last_tries.insert(tries.back());
  }
  EXPECT_GT(last_tries.size(), 5);
}

TEST(Admission, ALookSavesTheTryAndSparesDoNotHoldUpAFeed) {
  const SetClock clock;
  Admission admission(clock, 1s);
  admission.Saw(Mysql(100), 3s);
  EXPECT_FALSE(admission.TakeRefused());
  EXPECT_FALSE(admission.MayTry(Need::kSpare).ok());
  EXPECT_TRUE(admission.MayTry(Need::kBasic).ok());
  EXPECT_TRUE(admission.TakeRefused());
  admission.Saw(Mysql(10), 3s);
  EXPECT_TRUE(admission.MayTry(Need::kSpare).ok());
}

struct FakeConnection final : ServerConnection {
  explicit FakeConnection(std::atomic<int>& count)
      : ServerConnection("fake", Endpoint(), 1s), open(count) {
    ++open;
  }
  ~FakeConnection() override { --open; }
  Result<Limits> ReadLimits() override { return Limits(); }
  void Break() { broken_ = true; }

  std::atomic<int>& open;
};

class ServerPoolTest : public testing::Test {
 protected:
  Result<Owned> TakeFrom(ServerPool& pool) {
    return pool.Take([this](Opening opening) -> Result<Owned> {
      last_opening_ = opening;
      if (open_ < room_) return Owned(std::make_unique<FakeConnection>(open_));
      ++refusals_;
      return Error{"full"};
    });
  }
  Owned Take() { return std::move(*TakeFrom(pool_)); }

  std::atomic<int> open_{0};
  std::atomic<int> room_{8};
  std::atomic<int> refusals_{0};
  std::atomic<Opening> last_opening_{Opening::kFirst};
  ServerPool pool_{1h};
};

TEST_F(ServerPoolTest, WithNoRoomForAnotherTheOneIsShared) {
  room_ = 1;
  Owned only = Take();
  auto waiter = std::async(std::launch::async, [this] { return TakeFrom(pool_); });
  while (refusals_ == 0) std::this_thread::yield();
  pool_.GiveBack(std::move(only));
  const Result<Owned> shared = waiter.get();
  EXPECT_TRUE(shared.ok());
  EXPECT_EQ(open_, 1);
}

TEST_F(ServerPoolTest, OneWhoOnlyWaitsDoesNotKeepOthersFromOpening) {
  Owned stuck = Take();
  auto waiter = std::async(std::launch::async, [this] { return pool_.Take(nullptr); });
  std::this_thread::sleep_for(20ms);
  auto opener = std::async(std::launch::async, [this] { return Take(); });
  EXPECT_EQ(opener.wait_for(30s), std::future_status::ready);
  pool_.GiveBack(std::move(stuck));
  EXPECT_TRUE(waiter.get().ok());
}

TEST_F(ServerPoolTest, FailsWithTheReasonIfThereIsNoneToWaitForOrNoneComesBack) {
  room_ = 0;
  EXPECT_EQ(TakeFrom(pool_).error().message, "full");
  room_ = 1;
  ServerPool hasty(1ms);
  const auto only = TakeFrom(hasty);
  EXPECT_EQ(TakeFrom(hasty).error().message, "full");
}

TEST_F(ServerPoolTest, ClosesThoseThatLightTrafficDoesNotUseButKeepsOne) {
  std::array three = {Take(), Take(), Take()};
  for (Owned& each : three) pool_.GiveBack(std::move(each));
  const TimePoint burst = SystemClock().Now();
  std::this_thread::sleep_for(1ms);
  std::array two = {Take(), Take()};
  for (Owned& each : two) pool_.GiveBack(std::move(each));
  pool_.CloseIdleSince(burst);
  EXPECT_EQ(open_, 2);
  pool_.CloseIdleSince(SystemClock().Now());
  EXPECT_EQ(open_, 1);
}

TEST_F(ServerPoolTest, ShrinksAsBusyOnesComeBackAndReplacesTheLast) {
  std::array three = {Take(), Take(), Take()};
  pool_.Shrink();
  for (Owned& each : three) pool_.GiveBack(std::move(each));
  EXPECT_EQ(open_, 1);
  Owned last = Take();
  static_cast<FakeConnection&>(*last).Break();
  pool_.GiveBack(std::move(last));
  EXPECT_EQ(open_, 0);
  Take();
  EXPECT_EQ(last_opening_, Opening::kReplacement);
}

}  // namespace
}  // namespace keysieve

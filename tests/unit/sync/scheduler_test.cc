#include "sync/scheduler.h"

#include <gtest/gtest.h>

#include <list>
#include <semaphore>

#include "base/event.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// Waits for a job to get that far.
bool Acquire(std::counting_semaphore<>& steps) { return steps.try_acquire_for(60s); }

TEST(Scheduler, AFullLaneHoldsUpOnlyItsOwnJobsAndTheyKeepTheirOrder) {
  Scheduler scheduler({.scan = 1});
  std::counting_semaphore<> steps(0);
  Job endless(scheduler, Lane::kScan, [&](Lane, const std::stop_token& stop) {
    steps.release();
    Event().Wait(1h, stop);
    return NextRun();
  });
  endless.Start();
  ASSERT_TRUE(Acquire(steps));

  std::vector<int> scanned;
  std::list<Job> jobs;
  for (const int place : {3, 1, 2}) {
    jobs.emplace_back(scheduler, Lane::kSlow,
                      [&, place](Lane lane, const std::stop_token&) {
                        if (lane == Lane::kScan) scanned.push_back(place);
                        steps.release();
                        return lane == Lane::kScan
                                   ? NextRun()
                                   : NextRun{TimePoint(Duration(place)), Lane::kScan};
                      })
        .Start();
    ASSERT_TRUE(Acquire(steps));
  }
  EXPECT_FALSE(steps.try_acquire_for(200ms));
  endless.Stop();
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(Acquire(steps));
  EXPECT_EQ(scanned, (std::vector{1, 2, 3}));
}

TEST(Scheduler, AWakeIsNeverLostAndAJobNeverRunsTwiceAtOnce) {
  Scheduler scheduler({});
  std::counting_semaphore<> steps(0);
  std::atomic<int> running = 0;
  Job job(scheduler, Lane::kSlow, [&](Lane, const std::stop_token&) {
    EXPECT_EQ(++running, 1);
    steps.release();
    std::this_thread::yield();
    --running;
    return NextRun();
  });
  job.Start();
  for (int i = 0; i < 500; ++i) {
    ASSERT_TRUE(Acquire(steps));
    job.Wake();
  }
}

}  // namespace
}  // namespace keysieve

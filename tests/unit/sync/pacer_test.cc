// Simulates callers against the pacer, beside the same callers with fences at a fixed 1 ms.

#include <gtest/gtest.h>

#include <queue>
#include <random>

#include "sync/fence_pacer.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

struct Callers {
  double stream = 0;  // Arrivals a second.
  int burst = 1;      // That come at once.
  int blocking = 0;
  Duration work{0};     // Of those, between an answer and the next lookup.
  double spread = 0.5;  // Give or take this share of it.
  Duration reply{0};    // To write one. No request is read meanwhile.
  Duration tick{0};     // Of the stream's timer, which starts anew with each reply.
};

struct Rates {
  double fences = 0;
  double answers = 0;
};

Rates Simulate(FencePacer& pacer, const Callers& callers, TimePoint& now, Duration length) {
  constexpr Duration kFence = 300us;
  std::mt19937_64 random(1);
  const auto scaled = [](auto time, double by) {
    return std::chrono::duration_cast<Duration>(time * by);
  };
  const auto gap = [&] {
    return scaled(1s, std::exponential_distribution(callers.stream / callers.burst)(random));
  };
  std::priority_queue<TimePoint, std::vector<TimePoint>, std::greater<>> returns;
  returns.push(TimePoint::max());
  for (int i = 0; i < callers.blocking; ++i) returns.push(now);
  TimePoint next = callers.stream > 0 ? now + gap() : TimePoint::max();
  int waiting = 0;
  int blocked = 0;
  TimePoint busy_until;
  const auto on_tick = [&](TimePoint time) {
    if (callers.tick == 0s || time < busy_until) return std::max(time, busy_until);
    return time - (time - busy_until) % callers.tick + callers.tick * 6 / 10;
  };
  const auto arrive_until = [&](TimePoint time) {
    for (; next <= time; next += gap()) {
      for (int i = 0; i < callers.burst; ++i, ++waiting) pacer.OnArrival(on_tick(next));
    }
    for (; returns.top() <= time; returns.pop(), ++waiting, ++blocked)
      pacer.OnArrival(returns.top());
  };

  Rates rates;
  for (const TimePoint end = now + length; now < end;) {
    now += pacer.interval();
    if (waiting == 0) now = std::max(now, std::min(next, returns.top()));
    arrive_until(now);
    rates.fences += 1 / Seconds(length);
    const int answered = std::exchange(waiting, 0);
    rates.answers += answered / Seconds(length);
    const int released = std::exchange(blocked, 0);
    arrive_until(now + kFence);
    pacer.OnRelease(now + kFence);
    busy_until = now + kFence + answered * callers.reply;
    for (int i = 0; i < released; ++i) {
      const double off = std::uniform_real_distribution(-callers.spread, callers.spread)(random);
      returns.push(now + kFence + 50us + scaled(callers.work, 1 + off));
    }
  }
  return rates;
}

TEST(FencePacer, AStreamSoonGetsTheLongestInterval) {
  for (const Callers& callers : {Callers{160}, Callers{1600}, Callers{16'000}, Callers{3000, 30}}) {
    FencePacer pacer(1ms, 20ms);
    TimePoint now;
    Simulate(pacer, callers, now, 2s);
    EXPECT_LT(Simulate(pacer, callers, now, 20s).fences, 55) << callers.stream;
  }
}

TEST(FencePacer, AThinStreamCostsFewFencesFromItsStart) {
  FencePacer pacer(1ms, 20ms);
  TimePoint now;
  EXPECT_LT(Simulate(pacer, {160}, now, 6s).fences, 52);
}

TEST(FencePacer, AStreamThatKeepsTheServerBusyIsStillAStream) {
  for (const Duration reply : {15us, 20us, 30us}) {
    FencePacer pacer(1ms, 20ms);
    TimePoint now;
    const Callers callers{.stream = 16'000, .reply = reply};
    Simulate(pacer, callers, now, 5s);
    EXPECT_LT(Simulate(pacer, callers, now, 20s).fences, 55) << reply.count();
  }
}

TEST(FencePacer, AStreamThatKeepsTimeWithItsRepliesIsStillAStream) {
  for (const double rate : {500, 2000, 8000}) {
    for (const Duration tick : {1ms, 4ms}) {
      FencePacer pacer(1ms, 20ms);
      TimePoint now;
      const Callers callers{.stream = rate, .tick = tick};
      Simulate(pacer, callers, now, 3s);
      EXPECT_LT(Simulate(pacer, callers, now, 20s).fences, 55) << rate << " " << tick.count();
    }
  }
}

TEST(FencePacer, CallersThatBlockKeepTheirRateEvenAfterAStream) {
  for (const auto& [blocking, work] : std::vector<std::pair<int, Duration>>{{1, 0ms},
                                                                            {8, 0ms},
                                                                            {64, 0ms},
                                                                            {1, 5ms},
                                                                            {8, 1500us},
                                                                            {8, 10ms},
                                                                            {32, 10ms},
                                                                            {32, 2ms},
                                                                            {100, 10ms}}) {
    const Callers callers{.blocking = blocking, .work = work};
    FencePacer fixed(1ms, 1ms);
    FencePacer pacer(1ms, 20ms);
    TimePoint now;
    const double today = Simulate(fixed, callers, now, 20s).answers;
    Simulate(pacer, {1600}, now, 2s);
    ASSERT_EQ(pacer.interval(), 20ms);
    EXPECT_GT(Simulate(pacer, callers, now, 20s).answers / today, work > 2ms ? 0.75 : 0.9)
        << blocking << " that work " << work.count() << " ns";
  }
}

TEST(FencePacer, CallersThatWorkByATimerKeepTheirRate) {
  for (const int blocking : {1, 8, 100}) {
    for (const Duration work : {1300us, 5300us, 10'300us, 20'300us, 50'300us}) {
      const Callers callers{.blocking = blocking, .work = work, .spread = 0.001};
      FencePacer fixed(1ms, 1ms);
      FencePacer pacer(1ms, 20ms);
      TimePoint now;
      const double unpaced = Simulate(fixed, callers, now, 20s).answers;
      EXPECT_GT(Simulate(pacer, callers, now, 20s).answers / unpaced, 0.9)
          << blocking << " that work " << work.count() << " ns";
    }
  }
}

TEST(FencePacer, KeepsBetweenItsSettings) {
  for (const auto& [least, most] : {std::pair(0ms, 0ms), {0ms, 5ms}, {3ms, 5ms}, {50ms, 20ms}}) {
    FencePacer pacer(least, most);
    TimePoint now;
    EXPECT_EQ(pacer.interval(), least);
    Simulate(pacer, {1600}, now, 2s);
    EXPECT_EQ(pacer.interval(), std::max(least, most));
    Simulate(pacer, {.blocking = 4}, now, 2s);
    EXPECT_EQ(pacer.interval(), least);
  }
}

}  // namespace
}  // namespace keysieve

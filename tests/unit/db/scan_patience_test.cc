#include <gtest/gtest.h>

#include "db/table.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// What a scan does after `scanned` of work, when one statement has then failed for `waited`.
std::string Reaction(Duration most, Duration scanned, Duration waited, bool met_lock) {
  const TimePoint began{1h};
  const Status status = ScanPatience{"t", began, most}.After(
      Error{"too slow"}, met_lock, began + scanned, began + scanned + waited);
  if (status.ok()) return "try again";
  return status.error().kind == Error::Kind::kLocked ? "locked" : status.error().message;
}

TEST(ScanPatience, WaitsForALockAsLongAsItHasScannedButAtLeastTwoSeconds) {
  EXPECT_EQ(Reaction(60s, 0s, 1900ms, true), "try again");
  EXPECT_EQ(Reaction(60s, 0s, 2100ms, true), "locked");
  EXPECT_EQ(Reaction(60s, 30s, 29s, true), "try again");
  EXPECT_EQ(Reaction(60s, 30s, 31s, true), "locked");
}

TEST(ScanPatience, NamesTheLockAlsoWhenItsLimitComesFirst) {
  EXPECT_EQ(Reaction(60s, 10min, 61s, true), "locked");
  EXPECT_EQ(Reaction(1s, 0s, 1100ms, true), "locked");
}

TEST(ScanPatience, TriesASlowStatementUntilItsLimit) {
  EXPECT_EQ(Reaction(60s, 0s, 59s, false), "try again");
  EXPECT_EQ(Reaction(60s, 0s, 61s, false), "too slow");
}

}  // namespace
}  // namespace keysieve

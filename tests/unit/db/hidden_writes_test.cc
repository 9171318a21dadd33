#include "db/mysql/hidden_writes.h"

#include <gtest/gtest.h>

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

// A table as the server has it, and a look at it each second.
struct Watched {
  explicit Watched(int64_t rows, Duration age = 48h) : committed(rows) {
    stamp = {
        .created = 1'000'000 - static_cast<uint64_t>(age / 1s), .rows = rows, .read_at = 1'000'000};
    Begin();
  }

  void Begin() {
    unscanned = 0;
    if (hidden.Begin(name, stamp, now)) hidden.Counted(name, Count());
  }
  RowCount Count() const {
    return {std::min(committed, kMostCountedRows), std::min(committed + open, kMostCountedRows)};
  }

  void Insert(int64_t rows) {
    open += rows;
    stamp.rows += rows;
  }
  void Commit(bool logged) {
    const std::string one_row = "\1\1\0\7"s;
    for (int64_t i = 0; logged && i < open; ++i)
      hidden.OnRows(name, {.table = map, .body = one_row});
    if (!logged) unscanned += open;
    committed += std::exchange(open, 0);
    stamp.updated = stamp.read_at;
  }
  void Write(int64_t rows, bool logged) {
    Insert(rows);
    Commit(logged);
  }
  void MakeAnew(int64_t rows) {
    stamp.created = stamp.read_at;
    stamp.rows = committed = rows;
    ASSERT_EQ(Alarms(1), 1);
  }

  // In that many looks. The application inserts a row before each, if the table is `busy`.
  int Alarms(int looks) {
    int alarms = 0;
    for (; looks > 0; --looks) {
      const int64_t others = std::exchange(open, 0);
      if (busy) Write(1, /*logged=*/true);
      open = others;
      now += 1s;
      ++stamp.read_at;
      hidden.StartLook({name}, now);
      HiddenWrites::Look look{.stamps = {.tables = {{name, stamp}}}, .at = now};
      for (const TableName& each : hidden.TablesToCount(look)) look.counts[each] = Count();
      counts += static_cast<int>(look.counts.size());
      for (int i = 0; i < inserts_in_look; ++i) Write(1, /*logged=*/true);
      hidden.CaughtUp();
      if (hidden.EndLook(look).empty()) continue;
      ++alarms;
      Begin();
    }
    return alarms;
  }

  const TableName name{"shop", "t"};
  const TableMap map{name, "\1\1\0"s};  // One TINYINT.
  HiddenWrites hidden;
  TableStamp stamp;
  TimePoint now{1000h};
  int64_t committed;
  int64_t open = 0;
  int64_t unscanned = 0;  // Hidden rows since the last alarm.
  bool busy = true;
  int inserts_in_look = 0;
  int counts = 0;
};

TEST(HiddenWrites, ARestoreThatTakesHoursIsNoticedToItsEnd) {
  for (const int64_t rows : {1, 30'000}) {
    Watched table(100);
    table.MakeAnew(0);
    for (int batch = 0; batch < 8; ++batch) {
      EXPECT_EQ(table.Alarms(1800), 0);
      table.Write(rows, /*logged=*/false);
      EXPECT_EQ(table.Alarms(2), 1) << rows << " rows, batch " << batch;
    }
  }
}

TEST(HiddenWrites, OneRowInAYoungTableIsNoticedOnceItsTransactionEnds) {
  Watched table(100, /*age=*/1min);
  table.Insert(1);
  EXPECT_EQ(table.Alarms(10), 0);
  table.Commit(/*logged=*/false);
  EXPECT_EQ(table.Alarms(1), 1);
}

TEST(HiddenWrites, RowsThatTheEstimateHasLostAreNoticedInARestore) {
  Watched table(100);
  table.MakeAnew(0);
  table.Write(300, /*logged=*/false);
  table.stamp.rows -= 300;
  EXPECT_EQ(table.Alarms(1), 1);
}

TEST(HiddenWrites, ACountThatMetTheApplicationsInsertsIsMadeAgain) {
  Watched table(100, /*age=*/1min);
  table.Write(2, /*logged=*/false);
  table.inserts_in_look = 5;
  EXPECT_EQ(table.Alarms(3), 0);
  table.inserts_in_look = 0;
  EXPECT_EQ(table.Alarms(1), 1);
}

TEST(HiddenWrites, OneTransactionThatMakesTheTableTooLargeToCountIsNoticed) {
  for (const bool made_anew : {false, true}) {
    Watched table(0, /*age=*/1min);
    if (made_anew) table.MakeAnew(0);
    for (int second = 0; second < 7; ++second) {
      table.Insert(9000);
      EXPECT_EQ(table.Alarms(1), 0);
    }
    table.Commit(/*logged=*/false);
    EXPECT_EQ(table.Alarms(1), 1);
  }
}

TEST(HiddenWrites, TheSlowEndOfALargeRestoreIsNoticed) {
  for (const int64_t rows : {60'000, 3'000'000}) {
    for (int seconds = 1; seconds < 50; ++seconds) {
      Watched table(100);
      table.MakeAnew(rows);
      for (int second = 0; second < seconds; ++second) {
        table.Write(600, /*logged=*/false);
        table.Alarms(1);
      }
      table.Alarms(1);
      EXPECT_EQ(table.unscanned, 0) << rows << " rows, " << seconds << " s";
    }
  }
}

TEST(HiddenWrites, RollbacksAfterALargeRestoreCauseEverFewerRebuilds) {
  Watched table(100);
  table.MakeAnew(60'000);
  int alarms = 0;
  for (int minute = 0; minute < 180; ++minute) {
    table.stamp.rows += 5;
    alarms += table.Alarms(60);
  }
  EXPECT_LE(alarms, 14);
}

TEST(HiddenWrites, OrdinaryTransactionsAfterARestoreRaiseNoAlarm) {
  for (const int64_t rows : {20'000, 3'000'000}) {
    Watched table(100);
    table.MakeAnew(rows);
    EXPECT_EQ(table.Alarms(30), 0);
    for (int looks = 1; looks < 20; ++looks) {
      table.Insert(20);
      EXPECT_EQ(table.Alarms(looks), 0);
      looks % 2 == 0 ? table.Commit(/*logged=*/true)
                     : void(table.open = 0);  // MySQL's estimate keeps a rollback's rows.
      EXPECT_EQ(table.Alarms(2), 0);
    }
  }
}

TEST(HiddenWrites, AnOldTableIsNeverCounted) {
  Watched table(100);
  table.Insert(20);
  EXPECT_EQ(table.Alarms(100), 0);
  EXPECT_EQ(table.counts, 0);
}

TEST(HiddenWrites, IgnoredInsertsCauseEverFewerRebuildsAndNoneOfALargeTable) {
  for (const auto& [rows, most] : {std::pair(100, 12), {2'000'000, 2}}) {
    Watched table(rows);
    table.busy = false;
    int alarms = 0;
    for (int second = 0; second < 600; ++second) {
      if (second == 5) table.Insert(1);
      if (second == 7) table.Commit(/*logged=*/true);
      table.stamp.updated = table.stamp.read_at;
      alarms += table.Alarms(1);
    }
    EXPECT_LE(alarms, most);
  }
}

}  // namespace
}  // namespace keysieve::mysql

// What a real server cannot be made to send at will. tests/e2e covers what it does send.
#include "db/postgres/pgoutput.h"

#include <gmock/gmock.h>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::IsEmpty;

struct Pgoutput : testing::Test, PgoutputListener {
  static constexpr size_t kMaxHeld = 1 << 20;

  std::set<std::string> KeyColumns(uint32_t /*relation*/) override { return {"id"}; }
  void OnBegin(uint32_t xid) override { seen.push_back(Cat("begin ", xid)); }
  void OnRow(const RowChange& change) override { seen.emplace_back(change.after.at(0).text); }
  void OnTruncate(uint32_t relation) override { seen.push_back(Cat("truncate ", relation)); }
  void OnLostRows(uint32_t relation) override { seen.push_back(Cat("lost ", relation)); }
  void OnPosition(uint64_t lsn) override { seen.push_back(Cat("at ", lsn)); }

  Status Decode(char kind, const ByteWriter& body) {
    return decoder.Decode(Cat("w", std::string(24, '\0'), std::string(1, kind), body.bytes()));
  }
  void Send(char kind, const ByteWriter& body) { ASSERT_TRUE(Decode(kind, body).ok()); }

  // A block of inserts into a relation whose key follows another column.
  void SendBlock(uint32_t xid, uint32_t relation, const std::vector<std::string>& keys) {
    Send('S', ByteWriter().Big(xid, 4).Big(0, 1));
    ByteWriter shape = ByteWriter().Big(xid, 4).Big(relation, 4).Bytes("s\0t\0d"s).Big(2, 2);
    Send('R', shape.Bytes("\0v\0"s).Big(0, 8).Bytes("\1id\0"s).Big(0, 8));
    for (const std::string& key : keys) {
      ByteWriter row = ByteWriter().Big(xid, 4).Big(relation, 4).Bytes("N").Big(2, 2);
      Send('I', row.Bytes("nt").Big(key.size(), 4).Bytes(key));
    }
    Send('E', {});
  }

  void SendCommit(uint32_t xid, uint64_t end) {
    Send('c', ByteWriter().Big(xid, 4).Big(0, 1).Big(0, 8).Big(end, 8).Big(0, 8));
  }
  void Commit(uint32_t xid, uint64_t end) {
    SendCommit(xid, end);
    while (decoder.ReportHeld()) continue;
  }

  static std::vector<std::string> KeysOf(size_t bytes) {
    return {bytes / 1000, std::string(1000, 'k')};
  }

  std::vector<std::string> seen;
  PgoutputDecoder decoder{*this, kMaxHeld};
};

TEST_F(Pgoutput, OnlyTheLargestOpenTransactionLosesItsRows) {
  SendBlock(7, 1, KeysOf(kMaxHeld * 2 / 3));
  SendBlock(8, 2, {"small"});
  SendBlock(9, 3, KeysOf(kMaxHeld * 2 / 5));
  SendBlock(7, 4, {"later"});
  EXPECT_THAT(seen, IsEmpty());
  Commit(7, 100);
  Commit(8, 200);
  EXPECT_THAT(seen,
              ElementsAre("begin 7", "lost 1", "later", "at 100", "begin 8", "small", "at 200"));
  seen.clear();
  Commit(9, 300);
  EXPECT_EQ(seen.size(), KeysOf(kMaxHeld * 2 / 5).size() + 2);
}

TEST_F(Pgoutput, AKeyThatIsTooLongToHoldIsLost) {
  SendBlock(7, 1, {std::string(0xfffe, 'k')});
  Commit(7, 100);
  EXPECT_THAT(seen, ElementsAre("begin 7", "lost 1", "at 100"));
}

TEST_F(Pgoutput, ThePositionWaitsForTheLastHeldRow) {
  SendBlock(7, 1, KeysOf(kMaxHeld / 2));
  SendCommit(7, 100);
  ASSERT_TRUE(decoder.ReportHeld());
  EXPECT_TRUE(decoder.in_transaction());
  EXPECT_EQ(decoder.position(), 0);
  ASSERT_TRUE(decoder.Decode(ByteWriter().Bytes("k").Big(200, 8).bytes()).ok());
  EXPECT_EQ(seen.size(), KeysOf(kMaxHeld / 2).size() + 3);
  EXPECT_EQ(seen.back(), "at 200");
}

TEST_F(Pgoutput, AnotherSlotSendsAnOpenTransactionAgain) {
  SendBlock(7, 1, {"a"});
  Send('S', ByteWriter().Big(7, 4).Big(0, 1));
  decoder.ForgetOpenTransactions();
  SendBlock(7, 1, {"a", "b"});
  Commit(7, 100);
  EXPECT_THAT(seen, ElementsAre("begin 7", "a", "b", "at 100"));
}

TEST_F(Pgoutput, ATransactionCannotEndInsideABlock) {
  Send('S', ByteWriter().Big(7, 4).Big(0, 1));
  EXPECT_FALSE(Decode('A', ByteWriter().Big(7, 4).Big(7, 4)).ok());
}

}  // namespace
}  // namespace keysieve::postgres

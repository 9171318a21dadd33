// What real servers cannot be made to send. tests/e2e covers what they do send.
#include <gmock/gmock.h>
#include <zlib.h>

#include "db/mysql/binlog_checksum.h"
#include "db/mysql/dispatcher.h"

namespace keysieve::mysql {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint8_t kTableMap = 19;
constexpr uint8_t kWriteRows = 23;
const std::string kTableId = "\1\0\0\0\0\0"s;

std::string Event(uint8_t type, const std::string& body) {
  std::string header(19, '\0');
  header[4] = static_cast<char>(type);
  header[9] = static_cast<char>(header.size() + body.size());
  return header + body;
}

// shop.t has a column of `type`, and then the key, an INT.
std::string MapWithFirstColumn(char type) {
  return Event(kTableMap, kTableId + "\0\0\4shop\0\1t\0\2"s + type + "\3\0\0"s);
}

std::string Insert(const std::string& row) {
  return Event(kWriteRows, kTableId + "\0\0\2\3\0"s + row);
}

struct Binlog : testing::Test, ChangeSink {
  Binlog() {
    dispatcher.Expect(*this, {"shop", "t"});
    dispatcher.Begin(*this, {.name = {"shop", "t"}, .key = {{{.position = 1}}}});
  }

  void OnChanges(std::span<const Change> changes) override {
    for (const Change& change : changes) seen.push_back(change.key.spelling);
  }
  void OnUnknownRows() override { seen.emplace_back("drop"); }
  void OnGap(const std::string& reason) override { seen.push_back("gap: " + reason); }

  std::vector<std::string> seen;
  Dispatcher dispatcher;
  BinlogDecoder decoder{{"binlog.000001", 4}, dispatcher};
};

TEST(BinlogChecksum, IsZlibsAtEveryLength) {
  for (std::string bytes; bytes.size() < 300; bytes += static_cast<char>(37 * bytes.size())) {
    ASSERT_EQ(Checksum(bytes),
              crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
  }
}

TEST_F(Binlog, ARowThatIsCutShortIsAGap) {
  ASSERT_TRUE(decoder.Decode(MapWithFirstColumn(1)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0"s)).ok());
  EXPECT_THAT(seen, ElementsAre("7", HasSubstr("gap: cannot decode a change to shop.t")));
}

TEST_F(Binlog, AnUnknownColumnTypeIsAGap) {
  ASSERT_TRUE(decoder.Decode(MapWithFirstColumn(99)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  EXPECT_THAT(seen, ElementsAre(HasSubstr("type 99")));
}

TEST_F(Binlog, AnUnknownEventIsAGap) {
  ASSERT_TRUE(decoder.Decode(Event(200, "")).ok());
  EXPECT_THAT(seen, ElementsAre("gap: binlog event type 200 is not understood"));
}

TEST_F(Binlog, ARenewedSinkHearsOnlyOfItsNewTables) {
  dispatcher.Begin(*this, {.name = {"shop", "other"}, .key = {{{.position = 1}}}});
  ASSERT_TRUE(decoder.Decode(MapWithFirstColumn(1)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  EXPECT_THAT(seen, ElementsAre());
}

TEST_F(Binlog, ASinkThatHearsOfAnyTableGetsEachRowOnce) {
  dispatcher.Begin(
      *this,
      {.name = {"shop", "t"}, .key = {{{.position = 1}}}, .ancestors = {{.on_delete = true}}});
  ASSERT_TRUE(decoder.Decode(MapWithFirstColumn(1)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  EXPECT_THAT(seen, ElementsAre("7"));
}

// lower_case_table_names = 2 needs a file system that ignores case.
TEST_F(Binlog, RowsAreMatchedByTheirFoldedNames) {
  Dispatcher folding([](std::string_view name, unsigned) -> Result<std::string> {
    if (name == "t") return Error{"no answer"};
    return name == "Т" ? "т" : std::string(name);
  });
  folding.Expect(*this, {"shop", "т"});
  folding.Begin(*this, {.name = {"shop", "т"}, .key = {{{.position = 1}}}});
  BinlogDecoder folded({"binlog.000001", 4}, folding);
  for (const auto& map :
       {Event(kTableMap, kTableId + "\0\0\4shop\0\2Т\0\2\1\3\0\0"s), MapWithFirstColumn(1)}) {
    ASSERT_TRUE(folded.Decode(map).ok());
    ASSERT_TRUE(folded.Decode(Insert("x\7\0\0\0"s)).ok());
  }
  EXPECT_THAT(seen, ElementsAre("7", "gap: cannot tell which table changed: no answer"));
}

TEST_F(Binlog, AParentThatIsAlteredWhileItsSchemaIsReadIsNotReliedOn) {
  const uint64_t ticket = dispatcher.Expect(*this, {"shop", "t"});
  dispatcher.OnStatement(EffectOf({"ALTER TABLE parent ADD a INT FIRST", "shop"}));
  dispatcher.Begin(*this, {.name = {"shop", "t"}, .ancestors = {{{"shop", "parent"}}}}, ticket);
  dispatcher.OnRows({{{"shop", "parent"}}, RowsEvent::Kind::kUpdate});
  EXPECT_THAT(seen, ElementsAre("drop", "drop"));
}

TEST_F(Binlog, ASinkDoesNotBeginAfterAGap) {
  dispatcher.OnGap("reset");
  dispatcher.Begin(*this, {.name = {"shop", "t"}, .key = {{{.position = 1}}}});
  ASSERT_TRUE(decoder.Decode(MapWithFirstColumn(1)).ok());
  ASSERT_TRUE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  EXPECT_THAT(seen, ElementsAre("gap: reset"));
}

TEST_F(Binlog, AMalformedStreamIsAnError) {
  EXPECT_FALSE(decoder.Decode(Insert("x\7\0\0\0"s)).ok());
  EXPECT_FALSE(decoder.Decode(MapWithFirstColumn(1) + "x").ok());
  EXPECT_FALSE(decoder.Decode("").ok());
}

}  // namespace
}  // namespace keysieve::mysql

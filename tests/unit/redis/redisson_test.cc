#include <gtest/gtest.h>

#include <boost/json/parse.hpp>
#include <boost/json/value_to.hpp>
#include <fstream>
#include <map>

#include "base/byte_reader.h"
#include "base/text.h"
#include "redis/redisson_layout.h"
#include "redis/wire.h"

namespace keysieve::redis::redisson {
namespace {

namespace json = boost::json;

TEST(Redisson, MatchesWhatItsOwnClassesGive) {
  using Codec = MirrorOptions::Codec;
  using JavaType = MirrorOptions::JavaType;
  const std::map<std::string, Codec> codecs = {{"StringCodec", Codec::kString},
                                               {"Kryo5Codec", Codec::kKryo5},
                                               {"MarshallingCodec", Codec::kMarshalling}};
  const std::map<std::string, JavaType> types = {
      {"String", JavaType::kString}, {"Long", JavaType::kLong}, {"Integer", JavaType::kInteger}};
  std::ifstream file(KEYSIEVE_TESTS_DIR "/unit/redis/redisson_vectors.json");
  const json::value all = json::parse(file);

  std::map<std::string, Shape> shapes;
  for (const json::value& size : all.at("sizes").as_array()) {
    const Shape shape = *ShapeFor(size.at("n").as_int64(), size.at("p").as_double());
    EXPECT_EQ(shape.bits, size.at("size").as_int64());
    EXPECT_EQ(shape.hashes, size.at("hashIterations").as_int64());
    shapes[std::string(size.at("id").as_string())] = shape;
  }
  ASSERT_EQ(all.at("vectors").as_array().size(), 108);
  for (const json::value& vector : all.at("vectors").as_array()) {
    const auto text = [&](const char* name) { return std::string(vector.at(name).as_string()); };
    const std::string encoded =
        EncodeKey(text("key"), codecs.at(text("codec")), types.at(text("java_type"))).value();
    EXPECT_EQ(ToHex(encoded), text("encoded_hex"));
    EXPECT_EQ(HashOf(encoded)[0], ByteReader(*FromHex(text("h1"))).Big(8));
    EXPECT_EQ(HashOf(encoded)[1], ByteReader(*FromHex(text("h2"))).Big(8));
    for (const auto& expected : vector.at("positions").as_object()) {
      std::vector<uint64_t> positions;
      AppendPositions(encoded, shapes.at(expected.key()), positions);
      EXPECT_EQ(positions, json::value_to<std::vector<uint64_t>>(expected.value()));
    }
  }
}

TEST(Redisson, LeavesOutWhatTheJavaTypeCannotHold) {
  EXPECT_FALSE(EncodeKey("2147483648", {}, MirrorOptions::JavaType::kInteger));
  EXPECT_FALSE(EncodeKey("18446744073709551615", {}, MirrorOptions::JavaType::kLong));
}

TEST(RedisSlots, FollowTheClusterSpecification) {
  EXPECT_EQ(SlotOf("123456789"), 0x31c3);
  EXPECT_EQ(SlotOf("foo{bar}{zap}"), SlotOf("bar"));
  EXPECT_EQ(SlotOf("foo{{bar}}zap"), SlotOf("{bar"));
  EXPECT_NE(SlotOf("foo{}{bar}"), SlotOf("bar"));
}

}  // namespace
}  // namespace keysieve::redis::redisson

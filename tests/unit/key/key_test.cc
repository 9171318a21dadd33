#include "key/key.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"
#include "key/composite.h"
#include "key/plain_integer.h"

namespace keysieve {
namespace {

std::optional<Key> Parse(KeyType type, std::string_view text) {
  Key key;
  return KeyCodec(type).Parse(text, key).ok() ? std::optional(key) : std::nullopt;
}

std::string IdOf(KeyType type, std::string_view text) { return Parse(type, text).value().id; }

RC_GTEST_PROP(Key, PartsComeBackAsTheyWereJoined, (const std::string& a, const std::string& b)) {
  const KeyCodec bytes(KeyType::kBytes);
  const std::vector<std::string> parts = {a + "%3A:", b, ":" + a};
  Key key;
  RC_ASSERT(KeyCodec::Of({bytes, bytes, bytes}).Parse(JoinSpellings(parts), key).ok());
  const std::vector<Key> split = SplitKey(key, 3);
  RC_ASSERT(std::ranges::equal(split, parts, {}, &Key::id));
  RC_ASSERT(std::ranges::equal(split, parts, {}, &Key::spelling));
}

TEST(Key, AnEncodedCodecOfSeveralPartsGivesTheSameIds) {
  const KeyCodec codec =
      KeyCodec::Of({KeyCodec(KeyType::kInteger), KeyCodec(KeyType::kSwappedUuid)});
  const std::string text = "007:6CCD780C-BABA-1026-9564-5B8C656024DB";
  Key key;
  Key again;
  ASSERT_TRUE(codec.Parse(text, key).ok() &&
              KeyCodec::Decode(codec.Encode())->Parse(text, again).ok());
  EXPECT_EQ(ToHex(again.id), "080000000700000000000000100000001026baba6ccd780c95645b8c656024db");
  EXPECT_EQ(codec.Canonical(key), "7:6ccd780c-baba-1026-9564-5b8c656024db");
  for (const char* malformed : {"7", "%:0", "%3:0", "x:6ccd780cbaba102695645b8c656024db"}) {
    EXPECT_FALSE(codec.Parse(malformed, key).ok()) << malformed;
  }
  EXPECT_FALSE(KeyCodec::Decode(codec.Encode().substr(0, 8)));
}

TEST(Key, SpellingsOfAnIntegerAreOneKey) {
  for (const char* text : {"7", "007", "+7", " 7", "7 ", "+0000000000000000000000007"}) {
    EXPECT_EQ(IdOf(KeyType::kInteger, text), KeyCodec::FromSigned(7).id) << text;
  }
  EXPECT_EQ(IdOf(KeyType::kInteger, " -0"), KeyCodec::FromSigned(0).id);
}

TEST(Key, ThePlainIntegerParserAgreesWithTheLibrary) {
  for (size_t size = 0; size <= 17; ++size) {
    for (size_t at = 0; at <= size; ++at) {
      for (int byte = 0; byte < 256; ++byte) {
        std::string text = std::string("98765432109876543").substr(0, size);
        if (at < size) text[at] = static_cast<char>(byte);
        uint64_t value = 0;
        const bool plain = ParsePlainInteger(text, value);
        ASSERT_EQ(plain ? std::optional(value) : std::nullopt,
                  size <= 16 ? ParseNumber<uint64_t>(text) : std::nullopt);
      }
    }
  }
}

TEST(Key, OtherTextIsNoInteger) {
  for (const char* text : {"", " ", "-", "7abc", "7.0", "7e0", "0x7", "--7", "+-7", "7 7", "７"}) {
    EXPECT_FALSE(Parse(KeyType::kInteger, text)) << text;
  }
}

TEST(Key, IntegersDoNotWrapAround) {
  const Key top = Parse(KeyType::kInteger, "18446744073709551615").value();
  EXPECT_EQ(top.id, KeyCodec::FromUnsigned(UINT64_MAX).id);
  EXPECT_NE(top.id, KeyCodec::FromSigned(-1).id);
  EXPECT_EQ(KeyCodec::ToDecimal(top), "18446744073709551615");
  EXPECT_FALSE(KeyCodec::ToSigned(top));
  EXPECT_NE(IdOf(KeyType::kInteger, "18446744073709551616"), KeyCodec::FromSigned(0).id);
}

RC_GTEST_PROP(Key, AStoredIntegerIsTheKeyOfItsText, (int64_t value, uint64_t wide)) {
  RC_ASSERT(IdOf(KeyType::kInteger, Cat(value)) == KeyCodec::FromSigned(value).id);
  RC_ASSERT(IdOf(KeyType::kInteger, Cat("+0", wide)) == KeyCodec::FromUnsigned(wide).id);
  RC_ASSERT(KeyCodec::ToSigned(KeyCodec::FromSigned(value)).value() == value);
  RC_ASSERT(KeyCodec::ToDecimal(KeyCodec::FromUnsigned(wide)) == Cat(wide));
}

RC_GTEST_PROP(Key, StoredBytesAreTheKeyOfTheirSpelling, (const std::string& bytes)) {
  const Key stored = KeyCodec(KeyType::kBinary).FromStored(bytes);
  RC_ASSERT(IdOf(KeyType::kBinary, stored.spelling) == stored.id);
}

TEST(Key, UuidsIgnoreCaseAndDashes) {
  const std::string id = IdOf(KeyType::kUuid, "123E4567E89B12D3A456426614174000");
  EXPECT_EQ(IdOf(KeyType::kUuid, "123e4567-e89b-12d3-a456-426614174000"), id);
  EXPECT_EQ(KeyCodec(KeyType::kUuid).FromStored(id).spelling,
            "123e4567-e89b-12d3-a456-426614174000");
  EXPECT_FALSE(Parse(KeyType::kUuid, "123e4567"));
}

TEST(Key, RefusesBadBytesAndLongKeys) {
  EXPECT_FALSE(Parse(KeyType::kBinary, "abc"));
  EXPECT_FALSE(Parse(KeyType::kBinary, "zz"));
  EXPECT_FALSE(Parse(KeyType::kText, "caf\xe9"));
  EXPECT_TRUE(Parse(KeyType::kText, std::string(4096, 'a')));
  EXPECT_FALSE(Parse(KeyType::kText, std::string(4097, 'a')));
}

}  // namespace
}  // namespace keysieve

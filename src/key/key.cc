#include "key/key.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "base/text.h"
#include "key/composite.h"
#include "key/text_rule.h"

namespace keysieve {
namespace {

constexpr uint64_t kMaxSigned = std::numeric_limits<int64_t>::max();

// An integer that fits int64_t has its eight bytes as its id. Any other has its shortest decimal
// form, which is longer than that.
void SetSmallId(int64_t value, std::string& id) {
  const int64_t little = boost::endian::native_to_little(value);
  id.assign(reinterpret_cast<const char*>(&little), sizeof little);
}

bool ParseInteger(std::string_view text, std::string& id) {
  if (const auto value = ParseNumber<int64_t>(text)) {
    SetSmallId(*value, id);
    return true;
  }
  std::string_view digits = Trim(text);
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return false;
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size() - 1));
  id = Cat(negative ? "-" : "", digits);
  if (const auto value = ParseNumber<int64_t>(id)) SetSmallId(*value, id);
  return true;
}

std::optional<std::string> ParseUuid(std::string_view text) {
  std::string hex(text);
  std::erase(hex, '-');
  return hex.size() == 2 * kUuidBytes ? FromHex(hex) : std::nullopt;
}

std::string FormatUuid(std::string_view bytes) {
  std::string text = ToHex(bytes);
  for (const size_t dash : {8, 13, 18, 23}) text.insert(std::min(dash, text.size()), 1, '-');
  return text;
}

bool IsUuid(KeyType type) {
  return type == KeyType::kUuid || type == KeyType::kBinaryUuid || type == KeyType::kSwappedUuid;
}

// A binary column of UUIDs may hold values of other lengths. Those are spelled in hex, after this.
constexpr std::string_view kNoUuid = "\\x";
bool HoldsAnyBytes(KeyType type) { return IsUuid(type) && type != KeyType::kUuid; }

// A UUID starts with the low, middle and high parts of its time, in 4, 2 and 2 bytes.
std::string Swapped(std::string_view uuid) {
  return Cat(uuid.substr(6, 2), uuid.substr(4, 2), uuid.substr(0, 4), uuid.substr(8));
}
std::string Unswapped(std::string_view stored) {
  return Cat(stored.substr(4, 4), stored.substr(2, 2), stored.substr(0, 2), stored.substr(8));
}

std::string_view FirstCharacters(std::string_view utf8, size_t count) {
  const auto is_past = [&count](char c) { return (c & 0xc0) != 0x80 && count-- == 0; };
  return {utf8.begin(), std::ranges::find_if(utf8, is_past)};
}

}  // namespace

KeyCodec::KeyCodec(const TextRule& rule, size_t max_characters)
    : KeyCodec(KeyType::kText, rule, max_characters) {}

KeyCodec KeyCodec::Of(std::vector<KeyCodec> parts) {
  if (parts.size() == 1) return parts[0];
  KeyCodec codec(KeyType::kComposite);
  codec.parts_ = std::move(parts);
  return codec;
}

std::string KeyCodec::Encode() const {
  ByteWriter out;
  out.Little(static_cast<uint8_t>(type_), 1);
  for (const KeyCodec& part : parts_) out.Sized(part.Encode());
  if (collation_) {
    const auto* rule = collation_.target<TextRule>();
    (rule != nullptr ? *rule : TextRule{.order = TextRule::Order::kUnknown}).Write(out);
  }
  return out.bytes();
}

std::optional<KeyCodec> KeyCodec::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  const auto type = static_cast<KeyType>(in.Byte());
  if (type == KeyType::kComposite) {
    std::vector<KeyCodec> parts;
    while (!in.empty()) {
      const std::string_view encoded = in.Sized();
      auto part = encoded.starts_with(bytes[0]) ? std::nullopt : Decode(encoded);
      if (!part) return std::nullopt;
      parts.push_back(std::move(*part));
    }
    return parts.size() < 2 ? std::nullopt : std::optional(Of(std::move(parts)));
  }
  KeyCodec codec = in.empty() ? KeyCodec(type) : KeyCodec(TextRule::Read(in));
  if (!in.ok() || type > KeyType::kSwappedUuid) return std::nullopt;
  return codec;
}

Status KeyCodec::ParseText(std::string_view text, Key& key) const {
  if (!IsUtf8(text)) return Error{"malformed key: it is not UTF-8 text"};
  key = FromStored(text);
  key.overlong = text.size() > max_characters_ && FirstCharacters(text, max_characters_) != text;
  if (!prefix_) return {};
  // "straße" equals "strasse", but their first six characters differ.
  const Key cut = FromStored(FirstCharacters(text, prefix_->characters));
  key.overlong |= cut.id.size() != std::min(key.id.size(), prefix_->id_bytes);
  return {};
}

Status KeyCodec::ParseParts(std::string_view text, Key& key) const {
  KS_ASSIGN(const auto spellings, SplitSpelling(text, parts_.size()));
  std::vector<Key> parts(parts_.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Status parsed = parts_[i].Parse(spellings[i], parts[i]);
    if (!parsed.ok()) return Error{Cat(parsed.error().message, " (part ", i + 1, ")")};
  }
  key = JoinKeys(parts);
  return {};
}

Status KeyCodec::Parse(std::string_view text, Key& key) const {
  if (text.size() > kMaxKeyBytes) return Error{"the key is longer than the limit of 4 KiB"};
  if (type_ == KeyType::kText) return ParseText(text, key);
  if (type_ == KeyType::kComposite) return ParseParts(text, key);
  if (type_ == KeyType::kBytes) {
    key.id = text;
  } else if (type_ == KeyType::kInteger) {
    if (!ParseInteger(text, key.id)) return Error{"malformed key: expected an integer"};
  } else if (HoldsAnyBytes(type_) && text.starts_with(kNoUuid)) {
    auto bytes = FromHex(text.substr(kNoUuid.size()));
    if (!bytes) return Error{"malformed key: expected a UUID"};
    key.id = std::move(*bytes);
  } else {
    const bool uuid = IsUuid(type_);
    // Applications keep UUIDs in binary columns too.
    auto bytes = uuid || text.find('-') != std::string::npos ? ParseUuid(text) : FromHex(text);
    if (!bytes) return Error{Cat("malformed key: expected ", uuid ? "a UUID" : "bytes in hex")};
    key.id = type_ == KeyType::kSwappedUuid ? Swapped(*bytes) : std::move(*bytes);
  }
  key.spelling = text;
  key.exact = true;
  key.overlong = false;
  return {};
}

Key KeyCodec::FromStored(std::string_view value) const {
  if (IsUuid(type_) && value.size() == kUuidBytes) {
    return {std::string(value),
            FormatUuid(type_ == KeyType::kSwappedUuid ? Unswapped(value) : value)};
  }
  if (HoldsAnyBytes(type_)) return {std::string(value), Cat(kNoUuid, ToHex(value))};
  if (type_ == KeyType::kBinary || IsUuid(type_)) return {std::string(value), ToHex(value)};
  if (!collation_) return {std::string(value), std::string(value)};
  // The first byte keeps an inexact key's spelling apart from every normal form.
  Key key{"=", std::string(value)};
  key.exact = collation_(value, key.id);
  if (!key.exact) key.id = Cat("?", value);
  return key;
}

std::string KeyCodec::Canonical(const Key& key) const {
  if (type_ == KeyType::kText) return key.spelling;
  if (type_ != KeyType::kComposite)
    return is_integer() ? ToDecimal(key) : FromStored(key.id).spelling;
  std::vector<std::string> texts;
  for (const Key& part : SplitKey(key, parts_.size()))
    texts.push_back(parts_[texts.size()].Canonical(part));
  return JoinSpellings(texts);
}

std::string KeyCodec::IdAsText(const Key& key) const {
  return is_integer() ? ToDecimal(key) : ToHex(key.id);
}

Key KeyCodec::FromSigned(int64_t value) {
  Key key{{}, std::to_string(value)};
  SetSmallId(value, key.id);
  return key;
}

Key KeyCodec::FromUnsigned(uint64_t value) {
  if (value <= kMaxSigned) return FromSigned(static_cast<int64_t>(value));
  return {std::to_string(value), std::to_string(value)};
}

std::optional<int64_t> KeyCodec::ToSigned(const Key& key) {
  if (key.id.size() != sizeof(int64_t)) return std::nullopt;
  return boost::endian::load_little_s64(reinterpret_cast<const unsigned char*>(key.id.data()));
}

std::string KeyCodec::ToDecimal(const Key& key) {
  const auto small = ToSigned(key);
  return small ? std::to_string(*small) : key.id;
}

}  // namespace keysieve

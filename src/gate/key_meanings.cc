#include "gate/key_meanings.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.h"
#include "gate/loose_integer.h"
#include "gate/url.h"

namespace keysieve {
namespace {

using Bytes = std::optional<std::string>;

Bytes BytesOf(KeyType type, std::string_view text) {
  Key key;
  return KeyCodec(type).Parse(text, key).ok() ? Bytes(std::move(key.id)) : std::nullopt;
}

// The whole bytes that digits of `width` bits make, after the first `skipped` bits.
Bytes FromDigits(std::string_view text, std::string_view digits, int width, int skipped) {
  std::string bytes;
  size_t bits = 0;
  int held = -skipped;
  for (const char c : text) {
    const size_t digit = digits.find(c);
    if (digit == std::string_view::npos) return std::nullopt;
    bits = bits << width | digit;
    held += width;
    if (held < 8) continue;
    held -= 8;
    bytes += static_cast<char>(bits >> held);
  }
  return bytes;
}

Bytes FromBase64(std::string_view text) {
  std::string digits(text.substr(0, text.find_last_not_of('=') + 1));
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  if (digits.size() % 4 == 1) return std::nullopt;
  return FromDigits(digits, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 6,
                    0);
}

Bytes FromUlid(std::string_view text) {
  if (text.size() != 26) return std::nullopt;
  return FromDigits(Lower(text), "0123456789abcdefghjkmnpqrstvwxyz", 5, 2);
}

// As .NET stores a UUID: with each of its first three fields reversed.
std::string LittleEndian(std::string uuid) {
  std::reverse(uuid.begin(), uuid.begin() + 4);
  std::swap(uuid[4], uuid[5]);
  std::swap(uuid[6], uuid[7]);
  return uuid;
}

std::vector<Bytes> WaysToStore(std::string_view text) {
  const std::string_view bare = Trim(text, "{}");
  if (const Bytes uuid = BytesOf(KeyType::kUuid, bare))
    return {Bytes(text), uuid, BytesOf(KeyType::kSwappedUuid, bare), LittleEndian(*uuid)};
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  return {Bytes(text), FromHex(text.substr(prefixed ? 2 : 0)), FromBase64(text), FromUlid(text)};
}

void AddForBytes(const KeyCodec& column, std::string_view text, std::vector<std::string>& keys) {
  const Bytes own = BytesOf(column.type(), text);
  for (const Bytes& bytes : WaysToStore(text)) {
    if (!bytes || bytes->empty() || bytes == own) continue;
    std::string key = column.FromStored(*bytes).spelling;
    if (key.size() > kMaxKeyBytes || BytesOf(column.type(), key)) AddOnce(key, keys);
  }
}

// WordPress cleans a slug up before it looks for it.
void AddAsSlug(std::string_view text, std::vector<std::string>& keys) {
  if (text.ends_with(".html")) return;  // Such keys are paths, and would each cost a second key.
  std::string slug;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    // A tag or an entity goes as a whole.
    constexpr size_t kLongest = 32;
    const size_t length =
        c == '<' || c == '&' ? text.substr(at, kLongest).find(c == '<' ? '>' : ';') : 0;
    if (length != std::string_view::npos) at += length;
    if (c == '-' || c == '.' || c == ' ') {
      if (!slug.empty() && slug.back() != '-') slug += '-';
    } else if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '%' ||
               (c & 0x80) != 0) {
      slug += c;
    }
  }
  if (slug.ends_with('-')) slug.pop_back();
  if (!slug.empty() && slug != text && IsUtf8(slug)) AddOnce(slug, keys);
}

// Django, for one, stores a UUID without its dashes, and puts them into URLs.
void AddForText(std::string_view text, std::vector<std::string>& keys) {
  const bool dashed = text.size() == 2 * kUuidBytes + 4 && text[8] == '-';
  if (!dashed && text.size() != 2 * kUuidBytes) return;
  std::string key(text);
  std::erase(key, '-');
  for (char& digit : key) {
    if (std::isxdigit(static_cast<unsigned char>(digit)) == 0) return;
    digit |= 0x20;  // Lower case.
  }
  if (key.size() != 2 * kUuidBytes) return;
  if (key != text) AddOnce(key, keys);
  for (const size_t dash : {8, 13, 18, 23}) key.insert(dash, 1, '-');
  if (key != text) AddOnce(key, keys);
}

}  // namespace

void AddOtherMeanings(const KeyCodec& column, std::string_view text,
                      std::vector<std::string>& keys) {
  const KeyType type = column.type();
  if (type == KeyType::kText) {
    AddForText(text, keys);
    AddAsSlug(text, keys);
  } else if (type == KeyType::kBinary || type == KeyType::kBinaryUuid ||
             type == KeyType::kSwappedUuid) {
    AddForBytes(column, text, keys);
  }
}

bool AddLooseMeanings(const KeyCodec& column, std::string_view text,
                      std::vector<std::string>& keys) {
  const auto add_if_well_formed = [&](std::string_view form) {
    Key key;
    const bool well_formed = column.Parse(form, key).ok();
    if (well_formed) AddOnce(form, keys);
    return well_formed;
  };
  std::vector<std::string> others;
  AddOtherMeanings(column, text, others);
  for (const std::string& other : others) AddOnce(other, keys);
  if (column.is_integer()) {
    const std::optional<std::string> number = LooseInteger(TrimInvisible(text));
    if (number) add_if_well_formed(*number);
    return number.has_value();
  }
  if (add_if_well_formed(text)) return true;
  text = TrimInvisible(text);
  if (column.type() == KeyType::kText) return true;
  if (text.starts_with("urn:uuid:")) text.remove_prefix(9);
  text = Trim(text, "{}");
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF-"));
  bool found = !others.empty() || text.size() > kMaxKeyBytes;
  for (const size_t length : {2 * kUuidBytes, 2 * kUuidBytes + 4}) {
    if (digits.size() < length || !add_if_well_formed(digits.substr(0, length))) continue;
    AddOtherMeanings(column, digits.substr(0, length), keys);
    found = true;
  }
  return found;
}

}  // namespace keysieve

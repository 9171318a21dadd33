#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

// A key and its normal form. Requests, scans and feeds all make theirs with one KeyCodec.
namespace keysieve {

inline constexpr size_t kMaxKeyBytes = 4096;
inline constexpr size_t kUuidBytes = 16;
inline constexpr size_t kMaxKeysPerRequest = 10'000;

struct Key {
  // The normal form. Two exact keys are equal in the database exactly when their ids are equal.
  std::string id;
  // The key as it was asked for or stored. The codec that made `id` gives `id` again for it.
  std::string spelling;
  // False when the database may take this key for one with another id. Such a key is never
  // rejected without a read, and once a table holds one, no key is.
  bool exact = true;
  // Longer than its column. It can still equal a stored key, but an index may cut it short and miss
  // that, so what the database says of it is not applied to other spellings.
  bool overlong = false;
};

// The values are stored in file mirrors.
enum class KeyType {
  kInteger = 0,
  kText = 1,
  kUuid = 2,
  kBinary = 3,  // Typed in hex.
  kBytes = 4,   // Taken as they are.
};

struct TextRule;

// Normalises the keys of one column, for requests, the scan and the feed alike.
class KeyCodec {
 public:
  // Appends the normal form of UTF-8 `text` to `id`, or returns false if it is not known for sure.
  using Collation = std::function<bool(std::string_view text, std::string& id)>;

  // A text column without a collation compares bytes.
  explicit KeyCodec(KeyType type, Collation collation = nullptr, size_t max_characters = SIZE_MAX)
      : type_(type), collation_(std::move(collation)), max_characters_(max_characters) {}
  explicit KeyCodec(const TextRule& rule, size_t max_characters = SIZE_MAX);

  // A form from which another process makes a codec that gives the same ids.
  std::string Encode() const;
  static std::optional<KeyCodec> Decode(std::string_view bytes);

  // Sets `key` from what a user typed. Fails if that is malformed for the column's type.
  Status Parse(std::string_view text, Key& key) const;

  // The key for a stored value: UTF-8 for a text column, raw bytes for a binary or UUID one.
  Key FromStored(std::string_view value) const;

  // Integer keys do not depend on the column's width or sign.
  static Key FromSigned(int64_t value);
  static Key FromUnsigned(uint64_t value);
  // The value of an integer key, if it fits.
  static std::optional<int64_t> ToSigned(const Key& key);
  static std::string ToDecimal(const Key& key);

  // The one way in which the key is written in a mirror: as its column would print it.
  std::string Canonical(const Key& key) const;
  // Text that is equal for equal ids, for names in the shared cache. Stored names depend on it.
  std::string IdAsText(const Key& key) const;

  KeyType type() const { return type_; }
  bool is_integer() const { return type_ == KeyType::kInteger; }

 private:
  KeyType type_;
  Collation collation_;
  size_t max_characters_;
};

}  // namespace keysieve

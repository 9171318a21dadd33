#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  // An index may cut it short in another place than other spellings of it, as when it is longer
  // than its column. So a read that finds no row for one of them says nothing of the other.
  bool overlong = false;
};

// The values are stored in file mirrors.
enum class KeyType {
  kInteger = 0,
  kText = 1,
  kUuid = 2,
  kBinary = 3,  // Typed in hex.
  kBytes = 4,   // Taken as they are.
  kComposite = 5,
  kBinaryUuid = 6,   // In a binary column.
  kSwappedUuid = 7,  // The same, with its time fields swapped as by MySQL's UUID_TO_BIN(x, 1).
};

struct TextRule;

// Normalises the keys of one guard, for requests, the scan and the feed alike.
class KeyCodec {
 public:
  // Appends the normal form of UTF-8 `text` to `id`, or returns false if it is not known for sure.
  using Collation = std::function<bool(std::string_view text, std::string& id)>;

  // A text column without a collation compares bytes.
  explicit KeyCodec(KeyType type, Collation collation = nullptr, size_t max_characters = SIZE_MAX)
      : type_(type), collation_(std::move(collation)), max_characters_(max_characters) {}
  explicit KeyCodec(const TextRule& rule, size_t max_characters = SIZE_MAX);
  // With one part, it gives that. key/composite.h has the form of the others' keys.
  static KeyCodec Of(std::vector<KeyCodec> parts);

  // For text whose index holds only its first `characters`, of which an id usually has `id_bytes`.
  void SetIndexPrefix(size_t characters, size_t id_bytes) { prefix_ = {characters, id_bytes}; }

  // A form from which another process makes a codec that gives the same ids.
  std::string Encode() const;
  static std::optional<KeyCodec> Decode(std::string_view bytes);

  // Sets `key` from what a user typed. Fails if that is malformed for the column's type.
  Status Parse(std::string_view text, Key& key) const;

  // The key for one column's stored value: UTF-8 for text, and raw bytes for binary or a UUID.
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
  // A codec for each column.
  std::span<const KeyCodec> parts() const { return parts_.empty() ? std::span(this, 1) : parts_; }

 private:
  struct Prefix {
    size_t characters;
    size_t id_bytes;
  };

  Status ParseText(std::string_view text, Key& key) const;
  Status ParseParts(std::string_view text, Key& key) const;

  KeyType type_;
  Collation collation_;
  size_t max_characters_;
  std::optional<Prefix> prefix_;
  std::vector<KeyCodec> parts_;
};

}  // namespace keysieve

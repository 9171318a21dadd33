#include "cli/key_form.h"

#include <algorithm>

#include "base/text.h"
#include "cli/row_sample.h"
#include "key/composite.h"

namespace keysieve {
namespace {

// Roughly, how many bits speak for a UUID whose version is in that byte (RFC 9562). In version 1,
// the rest of the byte is the top of a time.
int EvidenceOfUuid(std::string_view bytes, size_t version_byte) {
  const int byte = static_cast<unsigned char>(bytes[version_byte]);
  if ((bytes[8] & 0xc0) != 0x80) return -4;
  if (byte == 0x11 || byte == 0x12) return 9;
  return byte >= 0x30 && byte < 0x80 ? 4 : -4;
}

KeyForm FormOf(std::span<const std::string> values) {
  constexpr int kEnoughBits = 8;
  const auto is_text = [](const std::string& v) { return IsUtf8(v) && Printable(v) == v; };
  const auto fits_uuid = [](const std::string& v) { return v.size() == kUuidBytes; };
  if (values.empty()) return KeyForm::kUnknown;
  if (std::ranges::all_of(values, is_text)) return KeyForm::kText;
  if (!std::ranges::all_of(values, fits_uuid)) return KeyForm::kOtherBytes;
  int plain = 0;
  int swapped = 0;
  for (const std::string& value : values) {
    plain += EvidenceOfUuid(value, 6);
    swapped += EvidenceOfUuid(value, 0);
  }
  const int best = std::max(plain, swapped);
  const int lead = best - std::max(std::min(plain, swapped), 0);
  if (lead < kEnoughBits || best < 3 * std::ssize(values)) return KeyForm::kUnknown;
  return best == plain ? KeyForm::kPlainUuids : KeyForm::kSwappedUuids;
}

}  // namespace

KeyForm FindKeyForm(Database& database, TableSpec spec) {
  spec.binary_keys = KeyType::kBinary;
  const auto source = database.Open(spec);
  if (!source.ok()) return KeyForm::kUnknown;
  const std::span<const KeyCodec> columns = (*source)->codec().parts();
  if (std::ranges::count(columns, KeyType::kBinary, &KeyCodec::type) == 0)
    return KeyForm::kNotBinary;
  const Result<RowSample> sample = RowSample::Take(database, spec);
  if (!sample.ok()) return KeyForm::kUnknown;
  std::vector<std::string> values;
  for (const Key& key : sample->keys()) {
    const std::vector<Key> parts = SplitKey(key, columns.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      if (columns[i].type() == KeyType::kBinary) values.push_back(parts[i].id);
    }
  }
  return FormOf(values);
}

}  // namespace keysieve

#include "key/composite.h"

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/text.h"

namespace keysieve {
namespace {

void AppendPart(std::string_view part, bool last, std::string& text) {
  if (last) {
    text += part;
    return;
  }
  for (const char& c : part) text += c == '%' ? "%25" : c == ':' ? "%3A" : std::string_view(&c, 1);
  text += ':';
}

Result<std::string> Decode(std::string_view text) {
  std::string part;
  for (size_t mark = 0; (mark = text.find('%')) != std::string_view::npos;) {
    const auto byte = FromHex(text.substr(mark + 1, 2));
    if (!byte || byte->empty())
      return Error{"malformed key: write % as %25 in all but its last part"};
    part.append(text.substr(0, mark)).append(*byte);
    text.remove_prefix(mark + 3);
  }
  return part.append(text);
}

}  // namespace

std::string JoinSpellings(std::span<const std::string> parts) {
  std::string text;
  for (const std::string& part : parts) AppendPart(part, &part == &parts.back(), text);
  return text;
}

Result<std::vector<std::string>> SplitSpelling(std::string_view text, size_t parts) {
  std::vector<std::string> split;
  while (split.size() + 1 < parts) {
    const size_t colon = text.find(':');
    if (colon == std::string_view::npos) {
      return Error{Cat("malformed key: expected ", parts, " parts, joined by ':'")};
    }
    KS_ASSIGN(split.emplace_back(), Decode(text.substr(0, colon)));
    text.remove_prefix(colon + 1);
  }
  split.emplace_back(text);
  return split;
}

// The id is stored in snapshots, file mirrors and the names of Redis entries.
Key JoinKeys(std::span<const Key> parts) {
  if (parts.size() == 1) return parts[0];
  Key key;
  ByteWriter id;
  for (const Key& part : parts) {
    id.Sized(part.id);
    AppendPart(part.spelling, &part == &parts.back(), key.spelling);
    key.exact &= part.exact;
    key.overlong |= part.overlong;
  }
  key.id = id.bytes();
  return key;
}

std::vector<Key> SplitKey(const Key& key, size_t parts) {
  if (parts == 1) return {key};
  std::vector<Key> split;
  split.reserve(parts);
  const auto spellings = SplitSpelling(key.spelling, parts);
  ByteReader ids(key.id);
  for (size_t i = 0; i < parts; ++i) {
    split.push_back(
        {std::string(ids.Sized()), spellings.ok() ? (*spellings)[i] : "", key.exact, key.overlong});
  }
  return split;
}

}  // namespace keysieve

// The input is lines. The first has a character for the type of each column, and the others are the
// parts of a key. All of them together are also tried as a joined key and as a request's body.

#include <algorithm>

#include "base/text.h"
#include "key/composite.h"
#include "protocol/key_list.h"
#include "target.h"

namespace keysieve {
namespace {

// Each way to write a key must lead back to its id, or a row could be looked for under another.
void RequireOneId(const KeyCodec& codec, std::string_view text) {
  Key key;
  if (!codec.Parse(text, key).ok()) return;
  const auto stored = KeyCodec::Decode(codec.Encode());
  Require(stored.has_value());
  for (const std::string& spelling : {key.spelling, codec.Canonical(key)}) {
    Key again;
    if (spelling.size() > kMaxKeyBytes) continue;
    Require(stored && stored->Parse(spelling, again).ok() && again.id == key.id);
  }
}

void RequireSameParts(const KeyCodec& codec, const std::vector<std::string>& parts) {
  const std::string joined = JoinSpellings(parts);
  const auto split = SplitSpelling(joined, parts.size());
  Require(split.ok() && *split == parts);
  if (joined.size() > kMaxKeyBytes) return;

  std::vector<Key> alone(parts.size());
  bool well_formed = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    well_formed &= codec.parts()[i].Parse(parts[i], alone[i]).ok();
  }
  Key key;
  Require(codec.Parse(joined, key).ok() == well_formed);
  if (!well_formed) return;
  Require(std::ranges::equal(SplitKey(key, parts.size()), alone, {}, &Key::id, &Key::id));
  RequireOneId(codec, joined);
}

void Check(std::string_view input) {
  const std::vector<std::string_view> lines = Split(input, '\n');
  std::vector<KeyCodec> columns;
  for (const char c : lines[0].substr(0, kMaxKeyParts)) {
    const auto type = static_cast<KeyType>(c & 7);
    if (type != KeyType::kComposite) columns.emplace_back(type);
  }
  if (columns.size() < 2 || lines.size() < 2) return;
  const KeyCodec codec = KeyCodec::Of(columns);

  std::vector<std::string> parts(lines.begin() + 1, lines.end());
  parts.resize(columns.size());
  RequireSameParts(codec, parts);

  const std::string_view rest = input.substr(lines[0].size() + 1);
  RequireOneId(codec, rest);
  const auto keys = ParseKeyList(rest, 8, columns.size());
  if (!keys.ok()) return;
  Require(keys->size() <= 8);
  for (const std::string& key : *keys) {
    Require(SplitSpelling(key, columns.size()).ok());
    RequireOneId(codec, key);
  }
}

}  // namespace
}  // namespace keysieve

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::Check(keysieve::AsText(data, size));
  return 0;
}

// The input is a binlog file. Guards of every key type follow each of the first columns of shop.t,
// alone, and as part of a key under a condition.
#include <array>

#include "db/mysql/dispatcher.h"
#include "target.h"

namespace keysieve::mysql {
namespace {

struct Sink final : ChangeSink {
  void OnChanges(std::span<const Change> /*changes*/) override { Require(!in_gap); }
  void OnUnknownRows() override { Require(!in_gap); }
  void OnGap(const std::string& reason) override {
    Require(!in_gap && !reason.empty());
    in_gap = true;
  }

  bool in_gap = true;
};

void DecodeFile(std::string_view file) {
  constexpr size_t kMagicBytes = 4;
  constexpr size_t kSizeOffset = 9;
  constexpr std::array kTypes = {KeyType::kInteger, KeyType::kText, KeyType::kUuid,
                                 KeyType::kBinary};
  const TableName name{"shop", "t"};
  std::array<Sink, 64> sinks;
  Dispatcher dispatcher;
  BinlogDecoder decoder({"binlog.000001", kMagicBytes}, dispatcher);
  for (ByteReader events(file.substr(std::min(kMagicBytes, file.size()))); !events.empty();) {
    for (size_t i = 0; i < sinks.size(); ++i) {
      if (!std::exchange(sinks[i].in_gap, false)) continue;
      LoggedKey key{{{.position = i / 2, .codec = KeyCodec(kTypes[i / 2 % kTypes.size()])}}};
      if (i % 2 == 1) key = {{key.parts[0], {.position = 0}}, {i / 2 + 1}, /*unique=*/false};
      dispatcher.Expect(sinks[i], name);
      dispatcher.Begin(sinks[i], {.name = name, .key = key});
    }
    ByteReader header = events;
    header.Skip(kSizeOffset);
    const uint64_t size = std::clamp<uint64_t>(header.Little(4), 1, events.remaining());
    if (!decoder.Decode(events.Bytes(size)).ok()) return;
  }
}

}  // namespace
}  // namespace keysieve::mysql

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::mysql::DecodeFile(keysieve::AsText(data, size));
  return 0;
}

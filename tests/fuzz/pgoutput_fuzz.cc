// The input is messages, each after its length in two bytes.

#include <algorithm>
#include <array>
#include <utility>

#include "db/postgres/dispatcher.h"
#include "target.h"

namespace keysieve::postgres {
namespace {

struct Sink final : ChangeSink {
  void OnChanges(std::span<const Change> changes) override {
    Require(!in_gap && changes.size() <= 2);
  }
  void OnUnknownRows() override { Require(!in_gap); }
  void OnGap(const std::string& /*reason*/) override { in_gap = true; }
  void OnPosition(const LogPosition& position) override {
    Require(!in_gap && position.offset > std::exchange(reached, position.offset));
  }

  bool in_gap = false;
  uint64_t reached = 0;
};

void Decode(ByteReader input) {
  InvisibleCommits invisible;
  Dispatcher dispatcher(invisible);
  std::array<Sink, 8> sinks;
  for (size_t i = 0; i < sinks.size(); i += 2) {
    const std::string column(1, static_cast<char>('a' + i / 2));
    const KeyCodec codec(static_cast<KeyType>(i / 2));
    dispatcher.Follow(sinks[i], {1}, {"t", {column}, codec});
    dispatcher.Follow(sinks[i + 1], {1},
                      {.table = "t",
                       .columns = {column, "b"},
                       .codec = KeyCodec::Of({codec, KeyCodec(KeyType::kText)}),
                       .unique = false,
                       .conditional = true});
  }
  PgoutputDecoder decoder(dispatcher, /*max_held_bytes=*/400);
  while (!input.empty()) {
    const std::string message(
        input.Bytes(input.Big(2)));  // A copy, so that the sanitizer sees its end.
    if (!decoder.Decode(message).ok()) return;
  }
  while (decoder.ReportHeld()) continue;
  Require(std::ranges::all_of(
      sinks, [&](const Sink& sink) { return sink.in_gap || sink.reached == decoder.position(); }));
}

}  // namespace
}  // namespace keysieve::postgres

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::postgres::Decode(keysieve::ByteReader(keysieve::AsText(data, size)));
  return 0;
}

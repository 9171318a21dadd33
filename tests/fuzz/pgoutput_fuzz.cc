// The input is messages, each after its length in two bytes.

#include <array>
#include <utility>

#include "db/postgres/followers.h"
#include "target.h"

namespace keysieve::postgres {
namespace {

struct Sink final : ChangeSink {
  void OnChanges(std::span<const Change> changes) override {
    Require(!lost && changes.size() <= 2);
  }
  void OnUnknownRows() override { Require(!lost); }
  void OnGap(const std::string& /*reason*/) override { lost = true; }
  void OnPosition(const LogPosition& position) override {
    Require(!lost && position.offset > std::exchange(reached, position.offset));
  }

  bool lost = false;
  uint64_t reached = 0;
};

void Decode(ByteReader input) {
  InDoubt in_doubt;
  Followers followers(in_doubt);
  std::array<Sink, 4> sinks;
  for (size_t i = 0; i < sinks.size(); ++i) {
    followers.Add(
        sinks[i],
        {"t", {1}, std::string(1, static_cast<char>('a' + i)), KeyCodec(static_cast<KeyType>(i))});
  }
  PgoutputDecoder decoder(followers);
  while (!input.empty()) {
    const std::string message(
        input.Bytes(input.Big(2)));  // A copy, so that the sanitizer sees its end.
    if (!decoder.Decode(message).ok()) return;
  }
}

}  // namespace
}  // namespace keysieve::postgres

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keysieve::postgres::Decode(keysieve::ByteReader(keysieve::AsText(data, size)));
  return 0;
}

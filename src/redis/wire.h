#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

struct redisReader;

namespace keysieve::redis {

using Command = std::vector<std::string>;

struct Reply {
  enum class Kind { kNil, kInteger, kText, kArray, kError };

  // An element, or a nil if there is no such one.
  const Reply& operator[](size_t index) const;

  Kind kind = Kind::kNil;
  int64_t integer = 0;
  std::string text;
  std::vector<Reply> elements;
};

std::string Encode(const Command& command);

// Parses a stream of RESP2 replies.
class ReplyReader {
 public:
  ReplyReader();

  void Feed(std::string_view bytes);
  // Empty until a whole reply has come.
  Result<std::optional<Reply>> Next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

// The cluster's slot for a key.
uint16_t SlotOf(std::string_view key);

}  // namespace keysieve::redis

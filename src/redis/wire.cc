#include "redis/wire.h"

#include <hiredis/hiredis.h>

#include <boost/crc.hpp>

#include "base/text.h"

namespace keysieve::redis {
namespace {

Reply Convert(const redisReply& raw) {
  using Kind = Reply::Kind;
  if (raw.type == REDIS_REPLY_NIL) return {};
  if (raw.type == REDIS_REPLY_INTEGER) return {.kind = Kind::kInteger, .integer = raw.integer};
  if (raw.type != REDIS_REPLY_ARRAY) {
    return {.kind = raw.type == REDIS_REPLY_ERROR ? Kind::kError : Kind::kText,
            .text = std::string(raw.str, raw.len)};
  }
  Reply array{.kind = Kind::kArray};
  for (size_t i = 0; i < raw.elements; ++i) array.elements.push_back(Convert(*raw.element[i]));
  return array;
}

}  // namespace

const Reply& Reply::operator[](size_t index) const {
  static const Reply kNil;
  return index < elements.size() ? elements[index] : kNil;
}

std::string Encode(const Command& command) {
  std::string wire = Cat("*", command.size(), "\r\n");
  for (const std::string& word : command) {
    wire.append(Cat("$", word.size(), "\r\n")).append(word).append("\r\n");
  }
  return wire;
}

ReplyReader::ReplyReader() : reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
}

void ReplyReader::Feed(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());  // Next() reports a failure.
}

Result<std::optional<Reply>> ReplyReader::Next() {
  void* raw = nullptr;
  if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK) {
    return Error{Cat("it does not speak the Redis protocol (", reader_->errstr, ")")};
  }
  if (raw == nullptr) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owned(raw, freeReplyObject);
  return Convert(*static_cast<redisReply*>(raw));
}

uint16_t SlotOf(std::string_view key) {
  const size_t open = key.find('{');
  const size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1)
    key = key.substr(open + 1, close - open - 1);
  boost::crc_optimal<16, 0x1021> crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % 16384;
}

}  // namespace keysieve::redis

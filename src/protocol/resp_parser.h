#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Turns a connection's bytes into commands for the Redis session. It does no I/O.
namespace keysieve {

struct RespLimits {
  size_t command_bytes = 8 << 20;
  size_t words = 65'536;
  size_t inline_bytes = 64 << 10;
};

// Parses a Redis client's commands: arrays of bulk strings, and inline commands. It does no I/O.
class RespParser {
 public:
  enum class Event {
    kNone,  // The same bytes must be passed again, with more after them. They may have moved.
    kCommand,
    kMalformed,  // After this and the next, the stream cannot be read any further.
    kOverLimit,
  };

  // `input` starts where a command does.
  Event Parse(std::string_view input, const RespLimits& limits);

  // After kCommand. The words point into the input; a blank line has none.
  std::span<const std::string_view> words() const { return words_; }
  size_t used() const { return used_; }

  size_t spare_bytes() const { return words_.capacity() * sizeof(std::string_view); }
  void FreeSpare() { words_ = std::vector<std::string_view>(); }

  const std::string& error() const { return error_; }

 private:
  Event ParseArray(std::string_view input, const RespLimits& limits);
  Event ParseInline(std::string_view input, const RespLimits& limits);
  Event Fail(Event event, std::string message);

  std::vector<std::string_view> words_;
  size_t used_ = 0;
  // Of an unfinished command, so that one which trickles in is not scanned again and again.
  size_t scanned_ = 0;
  size_t missing_words_ = 0;
  std::string error_;
};

}  // namespace keysieve

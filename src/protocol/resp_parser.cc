#include "protocol/resp_parser.h"

#include <boost/endian/conversion.hpp>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace keysieve {
namespace {

using Event = RespParser::Event;

// Reads the line "<marker>DIGITS\r\n" at `at`, and moves past it. kCommand means that it did.
inline Event ReadLength(std::string_view input, char marker, size_t& at, size_t& length) {
  constexpr size_t kMaxDigits = 18;
  if (at == input.size()) return Event::kNone;
  if (input[at] != marker) return Event::kMalformed;
  size_t end = at + 1;
  for (length = 0; end < input.size() && input[end] >= '0' && input[end] <= '9'; ++end) {
    if (end - at > kMaxDigits) return Event::kMalformed;
    length = length * 10 + (input[end] - '0');
  }
  if (input.size() - end < 2) return Event::kNone;
  if (end == at + 1 || input[end] != '\r' || input[end + 1] != '\n') return Event::kMalformed;
  at = end + 2;
  return Event::kCommand;
}

constexpr size_t kWorthRepeating = 8;

// Takes up to `most` words that are framed just like the last one, which ends at `at`, and returns
// how many. The keys of a command mostly are, and then no word's place waits for a parsed length.
size_t TakeAlike(std::string_view input, size_t header, size_t most, size_t& at,
                 std::vector<std::string_view>& words) {
  if (header > 6) return 0;
  const size_t length = words.back().size();
  const size_t stride = header + length + 2;
  if (stride < 8 || input.size() - at < stride) return 0;
  const auto load = [](const char* bytes) {
    return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(bytes));
  };
  const char* next = input.data() + at;
  const uint64_t mask = (uint64_t{1} << (8 * header)) - 1;
  const uint64_t frame = load(next - stride) & mask;
  size_t taken = 0;
  for (const char* last = input.data() + input.size() - stride; taken < most && next <= last;
       next += stride) {
    if ((load(next) & mask) != frame || std::memcmp(next + stride - 2, "\r\n", 2) != 0) break;
    words.emplace_back(next + header, length);
    ++taken;
  }
  at += taken * stride;
  return taken;
}

}  // namespace

Event RespParser::Fail(Event event, std::string message) {
  error_ = std::move(message);
  return event;
}

Event RespParser::Parse(std::string_view input, const RespLimits& limits) {
  constexpr size_t kKeptWords = 1024;
  if (words_.capacity() > kKeptWords && input.size() < kKeptWords) FreeSpare();
  words_.clear();
  return input.starts_with('*') ? ParseArray(input, limits) : ParseInline(input, limits);
}

Event RespParser::ParseArray(std::string_view input, const RespLimits& limits) {
  constexpr const char* kExpected = "expected an array of bulk strings, each of its stated length";
  const bool resumed = scanned_ > 0;
  size_t at = scanned_;
  size_t missing = missing_words_;
  if (!resumed) {
    const Event read = ReadLength(input, '*', at, missing);
    if (read != Event::kCommand) return read == Event::kNone ? read : Fail(read, kExpected);
    if (missing > limits.words) {
      return Fail(Event::kOverLimit,
                  Cat("a command is over the limit of ", FormatCount(limits.words), " arguments"));
    }
  }
  for (; missing > 0; --missing) {
    size_t start = at;
    size_t length = 0;
    const Event read = ReadLength(input, '$', start, length);
    if (read == Event::kMalformed) return Fail(read, kExpected);
    const size_t end = start + length + 2;
    if (read == Event::kCommand && end > limits.command_bytes) {
      return Fail(Event::kOverLimit,
                  Cat("a command is over the limit of ", FormatLimit(limits.command_bytes)));
    }
    if (read == Event::kNone || end > input.size()) {
      scanned_ = at;
      missing_words_ = missing;
      return Event::kNone;
    }
    if (input[end - 2] != '\r' || input[end - 1] != '\n') return Fail(Event::kMalformed, kExpected);
    words_.emplace_back(input.data() + start, length);
    const size_t header = start - at;
    at = end;
    if (missing > kWorthRepeating) {
      missing -= TakeAlike(input.substr(0, limits.command_bytes), header, missing - 1, at, words_);
    }
  }
  scanned_ = 0;
  used_ = at;
  return resumed ? Parse(input, limits) : Event::kCommand;  // Now all of its words are there.
}

Event RespParser::ParseInline(std::string_view input, const RespLimits& limits) {
  constexpr std::string_view kSpace = " \t\r";
  const size_t end = input.find('\n', std::exchange(scanned_, 0));
  if (std::min(end, input.size()) > limits.inline_bytes) {
    return Fail(Event::kOverLimit,
                Cat("an inline command is over the limit of ", FormatLimit(limits.inline_bytes)));
  }
  if (end == std::string::npos) {
    scanned_ = input.size();
    return Event::kNone;
  }
  for (std::string_view rest = input.substr(0, end); !(rest = Trim(rest, kSpace)).empty();) {
    const size_t quotes = rest[0] == '"' || rest[0] == '\'' ? 1 : 0;
    const size_t stop = quotes > 0 ? rest.find(rest[0], 1) : rest.find_first_of(kSpace);
    const std::string_view word = rest.substr(0, stop).substr(quotes);
    if (quotes > 0 && (stop == std::string::npos || word.find('\\') != std::string::npos)) {
      return Fail(Event::kMalformed, "an inline command's quotes must close, and take no escapes");
    }
    words_.push_back(word);
    rest.remove_prefix(word.size() + 2 * quotes);
  }
  used_ = end + 1;
  return Event::kCommand;
}

}  // namespace keysieve

#include <gtest/gtest.h>

#include "base/text.h"
#include "protocol/resp_parser.h"

namespace keysieve {
namespace {

using namespace std::string_literals;
using Event = RespParser::Event;
using Commands = std::vector<std::string>;

// The words of each command, joined; then the error, if there is one.
Commands ParsePieces(const std::vector<std::string>& pieces, const RespLimits& limits = {}) {
  RespParser parser;
  Commands commands;
  std::string pending;
  for (const std::string& piece : pieces) {
    pending = pending + piece;  // NOLINT(performance-inefficient-string-concatenation): it moves
    for (Event event{}; (event = parser.Parse(pending, limits)) != Event::kNone;) {
      if (event != Event::kCommand) {
        commands.push_back(parser.error());
        return commands;
      }
      commands.push_back(Join(Commands(parser.words().begin(), parser.words().end()), "|"));
      pending.erase(0, parser.used());
    }
  }
  return commands;
}

void ExpectAtEverySplit(const std::string& input, const Commands& expected,
                        const RespLimits& limits = {}) {
  std::vector<std::string> bytes;
  for (size_t at = 0; at < input.size(); ++at) {
    EXPECT_EQ(ParsePieces({input.substr(0, at), input.substr(at)}, limits), expected) << at;
    bytes.push_back(input.substr(at, 1));
  }
  EXPECT_EQ(ParsePieces(bytes, limits), expected);
}

TEST(Resp, CommandsSplitAtEveryByte) {
  ExpectAtEverySplit(
      "*3\r\n$4\r\nMGET\r\n$0\r\n\r\n$12\r\n\r\n*1\r\n$\0\xff"
      "abc\r\n\r\n*0\r\n get\t\"a b\"  'c' d\r\nPING\n*1\r\n$1\r\nx\r\n*1\r\n$2\r\ny"s,
      {"MGET||\r\n*1\r\n$\0\xff"s + "abc", "", "", "get|a b|c|d", "PING", "x"});
}

TEST(Resp, RunsOfWordsOfOneLengthSplitAtEveryByte) {
  Commands words;
  std::string body;
  for (int i = 0; i < 40; ++i) {
    words.push_back(std::to_string(i * 7));
    body += Cat("$", words.back().size(), "\r\n", words.back(), "\r\n");
  }
  ExpectAtEverySplit("*40\r\n" + body + "$3\r\n", {Join(words, "|"), "$3"});
  body[body.find("140") + 3] = 'x';
  ExpectAtEverySplit("*40\r\n" + body,
                     {"expected an array of bulk strings, each of its stated length"});
}

TEST(Resp, ErrorsSplitAtEveryByte) {
  for (const char* frame : {"*-1\r\n", "*\r\n", "*1\n$1\r\n", "*1\r\n:1\r\n", "*1\r\n*1\r\n",
                            "*1\r\n$1\r\nab\r\n", "*1\r\n$18446744073709551617\r\n"}) {
    ExpectAtEverySplit(Cat("PING\r\n", frame),
                       {"PING", "expected an array of bulk strings, each of its stated length"});
  }
}

TEST(Resp, ALimitIsAppliedBeforeTheBytesArrive) {
  const RespLimits limits{.command_bytes = 1024, .words = 2, .inline_bytes = 1024};
  ExpectAtEverySplit("*3\r\n", {"a command is over the limit of 2 arguments"}, limits);
  ExpectAtEverySplit("*2\r\n$1\r\na\r\n$1010\r\n", {"a command is over the limit of 1 KiB"},
                     limits);
  ExpectAtEverySplit(std::string(1025, 'x'), {"an inline command is over the limit of 1 KiB"},
                     limits);
}

}  // namespace
}  // namespace keysieve

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "net/reply_queue.h"
#include "protocol/http_parser.h"
#include "protocol/key_list.h"

namespace keysieve {
namespace {

using testing::ElementsAre;

// Feeds the pieces as a connection would, and describes each request or the error.
std::vector<std::string> Parse(const std::vector<std::string>& pieces, HttpLimits limits = {}) {
  HttpParser parser(limits);
  std::vector<std::string> seen;
  std::string input;
  for (const std::string& piece : pieces) {
    input += piece;
    for (size_t used = 1; used > 0 && !input.empty(); input.erase(0, used)) {
      const auto progress = parser.Parse(input);
      used = progress.used;
      if (progress.event == HttpParser::Event::kError) return {Cat(parser.error_status())};
      if (progress.event != HttpParser::Event::kRequest) continue;
      const HttpRequest& request = parser.request();
      seen.push_back(Cat(request.method, " ", request.target, " ",
                         request.Header("x-a").value_or("-"), " ", request.body,
                         request.keep_alive ? "" : " close"));
    }
  }
  return seen;
}

TEST(HttpParser, GivesTheSameRequestsWhereverTheInputIsSplit) {
  const std::string stream =
      "GET /a?b HTTP/1.1\r\nX-Ab: 0\r\nX-A:  1:2 \r\n\r\n"
      "POST /b HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc\r\n"
      "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nde\r\n1\r\nf\r\n0\r\n\r\n"
      "GET /d HTTP/1.0\r\n\r\n";
  const auto expected =
      ElementsAre("GET /a?b 1:2 ", "POST /b - abc", "POST /c - def", "GET /d -  close");
  std::vector<std::string> bytes;
  for (size_t split = 0; split < stream.size(); ++split) {
    EXPECT_THAT(Parse({stream.substr(0, split), stream.substr(split)}), expected) << split;
    bytes.push_back(stream.substr(split, 1));
  }
  EXPECT_THAT(Parse(bytes), expected);
}

TEST(HttpParser, RefusesAsSoonAsALimitIsPassed) {
  const HttpLimits limits{.header_bytes = 100, .body_bytes = 100};
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_THAT(Parse({"GET /" + std::string(100, 'a')}, limits), ElementsAre("431"));
  std::vector<std::string> many_headers(30, "A: b\r\n");
  many_headers[0] = "GET / HTTP/1.1\r\n";
  EXPECT_THAT(Parse(many_headers, limits), ElementsAre("431"));
  EXPECT_THAT(Parse({"POST / HTTP/1.1\r\nContent-Length: 101\r\n\r\n"}, limits),
              ElementsAre("413"));
  EXPECT_THAT(Parse({chunked + "65\r\n"}, limits), ElementsAre("413"));
  EXPECT_THAT(Parse({chunked + "1;" + std::string(101, 'a')}, limits), ElementsAre("431"));
  EXPECT_THAT(Parse({"\x16\x03\x01 hello\r\n\r\n"}), ElementsAre("400"));
}

TEST(HttpParser, RefusesABodyWhoseEndIsInDoubt) {
  const auto post = [](const std::string& headers, const char* version = "1.1") {
    return Parse({Cat("POST / HTTP/", version, "\r\n", headers, "\r\n\r\n1\r\na\r\n0\r\n\r\n")});
  };
  const std::string coding = "Transfer-Encoding: ";
  for (const char* list :
       {"gzip", "identity", "", ",", "chunked, gzip", "chunked, chunked", "chunked gzip",
        "chunked;q=1", "xchunked", "\"chunked\"", "chunked, @", "@, chunked",
        "chunked\r\nTransfer-Encoding: gzip", "chunked\r\nTransfer-Encoding: chunked",
        "chunked\r\n , gzip", "chunked\r\nContent-Length: 1", "gzip\r\nContent-Length: 1"}) {
    EXPECT_THAT(post(coding + list), ElementsAre("400")) << list;
  }
  for (const char* headers :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1, 2", "Content-Length: +1", "Content-Length: -1", "Content-Length: 0x1",
        "Content-Length: 1 1", "Content-Length:", "Content-Length: 18446744073709551617",
        "Content-Length : 1", "Transfer-Encoding : chunked", "Transfer-Encoding\t: chunked",
        " Transfer-Encoding: chunked", "A: b\nTransfer-Encoding: chunked",
        "A: b\rTransfer-Encoding: chunked", "Host: a\r\nHost: b"}) {
    EXPECT_THAT(post(headers), ElementsAre("400")) << headers;
  }
  EXPECT_THAT(post(coding + "chunked", "1.0"), ElementsAre("400"));
  for (const char* list : {"gzip, chunked", "gzip\r\nTransfer-Encoding: chunked"}) {
    EXPECT_THAT(post(coding + list), ElementsAre("501")) << list;
  }
  for (const char* list : {"Chunked", "\tchunked ", ", chunked,"}) {
    EXPECT_THAT(post(coding + list), ElementsAre("POST / - a")) << list;
  }
}

TEST(HttpParser, RefusesMalformedChunks) {
  for (const char* chunks : {"1\r\nab\r\n", "1\na\r\n", "1\r\na\n", "0x1\r\na\r\n", "-1\r\na\r\n",
                             "1;a\nb\r\na\r\n", "10000000000000001\r\na\r\n"}) {
    EXPECT_THAT(
        Parse({Cat("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", chunks, "0\r\n\r\n")}),
        ElementsAre("400"))
        << chunks;
  }
}

TEST(HttpParser, TakesNoHeaderFromATrailer) {
  EXPECT_THAT(Parse({"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-A: 1\r\n\r\n"}),
              ElementsAre("POST / - "));
}

TEST(HttpParser, TakesThePathOfAnAbsoluteTarget) {
  const auto get = [](const char* target) {
    return Parse({Cat("GET ", target, " HTTP/1.1\r\n\r\n")});
  };
  EXPECT_THAT(get("http://h:80/a%2F?b"), ElementsAre("GET /a%2F?b - "));
  EXPECT_THAT(get("HTTPS://[::1]"), ElementsAre("GET / - "));
  EXPECT_THAT(get("http://h?a/b"), ElementsAre("GET /?a/b - "));
  EXPECT_THAT(get("/a?http://h/b"), ElementsAre("GET /a?http://h/b - "));
  for (const char* target : {"http:///a", "http://:80/a", "http://user@h/a"}) {
    EXPECT_THAT(get(target), ElementsAre("400")) << target;
  }
}

TEST(PercentDecode, KeepsPlusSignsAndRefusesBrokenEscapes) {
  EXPECT_EQ(*PercentDecode("+a%2Fb%20%25"), "+a/b %");
  for (const char* text : {"%", "%2", "%zz", "a%2", "%41%"}) {
    EXPECT_FALSE(PercentDecode(text).ok()) << text;
  }
}

TEST(KeyList, KeepsNumbersAsWritten) {
  EXPECT_THAT(*ParseKeyList(R"( {"keys": [-1, "a\u00e9", 18446744073709551617, 7.0, ""]} )", 5),
              ElementsAre("-1", "aé", "18446744073709551617", "7.0", ""));
}

TEST(KeyList, RefusesEveryOtherShape) {
  for (const char* json : {"", "[1]", "1", "{}", R"({"keys":1})", R"({"ids":[1]})",
                           R"({"keys":[[1]]})", R"({"keys":[null]})", R"({"keys":[{}]})",
                           R"({"keys":[1],"keys":[2]})", R"({"keys":[1]} x)", R"({"keys":[1])"}) {
    EXPECT_FALSE(ParseKeyList(json, 5).ok()) << json;
  }
  EXPECT_THAT(ParseKeyList(R"({"keys":[1,2,3]})", 2).error().message,
              testing::HasSubstr("limit of 2 keys"));
}

TEST(ReplyQueue, KeepsTheOrderOfRequests) {
  ReplyQueue queue;
  queue.Next() += "a";
  const auto b = queue.Reserve(1);
  queue.Next() += "c";
  const auto d = queue.Reserve(1);
  queue.Next() += "e";
  queue.Fulfil(d, [](std::string& out) { out += "d"; });
  EXPECT_EQ(queue.Sendable(), "a");
  queue.Sent(1);
  queue.Fulfil(b, [](std::string& out) { out += "b"; });
  EXPECT_EQ(queue.Sendable(), "bcde");
  queue.Sent(4);
  EXPECT_TRUE(queue.empty());
}

TEST(ReplyQueue, IsFullWhileMuchWaitsBehindAReply) {
  ReplyQueue queue;
  const auto first = queue.Reserve(1);
  queue.Next().append(1 << 20, 'x');
  const auto second = queue.Reserve(1);
  EXPECT_TRUE(queue.full());
  for (const auto ticket : {first, second}) queue.Fulfil(ticket, [](std::string&) {});
  while (!queue.empty()) queue.Sent(queue.Sendable().size());
  EXPECT_FALSE(queue.full());
}

}  // namespace
}  // namespace keysieve

#include "server/lookup_routes.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/key_list.h"
#include "server/reply_when_done.h"

namespace keysieve {
namespace {

// For several keys, the source is the furthest step that any of them reached.
std::string HeadersFor(std::span<const Answer> answers) {
  Step step = Step::kFilter;
  bool stale = false;
  for (const Answer& answer : answers) {
    step = std::max(step, answer.step);
    stale |= answer.stale;
  }
  std::string headers;
  headers.reserve(64);
  headers.append("Keysieve-Source: ").append(kStepNames[static_cast<size_t>(step)]);
  headers.append(stale ? "\r\nKeysieve-Stale: true\r\n" : "\r\n");
  return headers;
}

void WriteUnavailable(std::string& out, const HttpFraming& framing, const Answer& answer) {
  const HttpHead head = answer.over_allowance ? HttpHead{413} : HttpHead{503, "Retry-After: 1\r\n"};
  WriteHttpReply(out, framing, head, {ErrorBody(*answer.text)});
}

void WriteOne(std::string& out, const HttpFraming& framing, const Lookup& lookup) {
  const Answer& answer = lookup.answers()[0];
  if (answer.outcome == Outcome::kUnavailable) return WriteUnavailable(out, framing, answer);
  const std::string headers = HeadersFor(lookup.answers());
  if (answer.outcome == Outcome::kAbsent) {
    // A guard's name needs no escaping.
    WriteHttpReply(out, framing, {404, headers},
                   {R"({"error":")", lookup.guard().options().name, R"( not found"})"});
  } else if (answer.outcome == Outcome::kFound) {
    WriteHttpReply(out, framing, {200, headers}, {"{\"data\":", *answer.text, "}"});
  } else {
    WriteHttpReply(out, framing, {200, headers}, {R"({"status":"maybe"})"});
  }
}

void WriteMany(std::string& out, const HttpFraming& framing, const Lookup& lookup) {
  std::string rows;
  for (const Answer& answer : lookup.answers()) {
    if (answer.outcome == Outcome::kUnavailable) return WriteUnavailable(out, framing, answer);
    if (!rows.empty()) rows += ',';
    rows += answer.outcome == Outcome::kFound ? std::string_view(*answer.text) : "null";
    if (rows.size() > kMaxReplyBytes) {
      return WriteHttpReply(out, framing, {413}, {ErrorBody(kRowsOverLimit)});
    }
  }
  WriteHttpReply(out, framing, {200, HeadersFor(lookup.answers())}, {"{\"data\":[", rows, "]}"});
}

void AnswerOne(const HttpCall& call, Lookup::Kind kind) {
  const auto lookup =
      std::make_shared<Lookup>(call.guard, kind, call.peer.executor(), call.peer.allowance);
  if (const Status added = lookup->AddKey(call.key); !added.ok()) {
    return call.Fail(400, added.error().message);
  }
  ReplyWhenDone(lookup, call.peer, [framing = call.framing](std::string& out, const Lookup& done) {
    WriteOne(out, framing, done);
  });
}

}  // namespace

void LookUpOne(const HttpCall& call) { AnswerOne(call, Lookup::Kind::kRows); }

void CheckOne(const HttpCall& call) { AnswerOne(call, Lookup::Kind::kCheck); }

void LookUpMany(const HttpCall& call) {
  const auto keys = ParseKeyList(call.request.body, kMaxKeysPerRequest);
  if (!keys.ok()) return call.Fail(400, keys.error().message);
  const auto lookup = std::make_shared<Lookup>(call.guard, Lookup::Kind::kRows,
                                               call.peer.executor(), call.peer.allowance);
  lookup->Reserve(keys->size());
  for (size_t i = 0; i < keys->size(); ++i) {
    if (const Status added = lookup->AddKey((*keys)[i]); !added.ok()) {
      return call.Fail(400, Cat("keys[", i, "]: ", added.error().message));
    }
  }
  ReplyWhenDone(lookup, call.peer, [framing = call.framing](std::string& out, const Lookup& done) {
    WriteMany(out, framing, done);
  });
}

}  // namespace keysieve

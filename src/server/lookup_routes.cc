#include "server/http_call.h"

#include <algorithm>

#include "base/text.h"
#include "gate/url_keys.h"
#include "guard/check.h"
#include "guard/lookup.h"
#include "guard/sift.h"
#include "key/composite.h"
#include "protocol/key_list.h"
#include "server/reply_when_done.h"

namespace keysieve {
namespace {

constexpr std::string_view kFromFilter = "Keysieve-Source: filter\r\n";
constexpr std::string_view kMayExist = R"({"data":[true]})";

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

// The caller gets none of its keys, so they all count as that answer.
void WriteUnavailable(std::string& out, const HttpFraming& framing, const Lookup& lookup,
                      const Answer& answer) {
  lookup.tally().CountFailure(answer, lookup.size());
  const HttpHead head = answer.over_share ? HttpHead{413} : HttpHead{503, "Retry-After: 1\r\n"};
  WriteHttpReply(out, framing, head, {ErrorBody(*answer.text)});
}

void WriteNoRoom(std::string& out, const HttpFraming& framing) {
  WriteHttpReply(out, framing, {503, "Retry-After: 1\r\n"}, {ErrorBody(kOverMaxBuffered)});
}

void WriteAbsent(std::string& out, const HttpFraming& framing, const Request& request,
                 std::string_view headers) {
  // A guard's name needs no escaping.
  WriteHttpReply(out, framing, {404, headers},
                 {R"({"error":")", request.guard().options().name, R"( not found"})"});
}

void WriteOne(std::string& out, const HttpFraming& framing, const Lookup& lookup, Peer& peer) {
  const Answer& answer = lookup.answers()[0];
  if (answer.outcome == Outcome::kUnavailable)
    return WriteUnavailable(out, framing, lookup, answer);
  if (answer.outcome == Outcome::kFound) {
    if (const auto refusal = MakeRoomForRows(peer, out, answer.text.size()))
      return WriteUnavailable(out, framing, lookup, *refusal);
  }
  lookup.tally().CountLookup(lookup.answers());
  const std::string headers = HeadersFor(lookup.answers());
  if (answer.outcome == Outcome::kAbsent) return WriteAbsent(out, framing, lookup, headers);
  WriteHttpReply(out, framing, {200, headers}, {"{\"data\":", *answer.text, "}"});
}

std::string_view HeadersFor(const Check& check) {
  static const std::string marked = Cat(kFromFilter, kWouldDeny);
  return check.overruled() > 0 ? std::string_view(marked) : kFromFilter;
}

void WriteCheck(std::string& out, const HttpFraming& framing, const Check& check, Peer& /*peer*/) {
  if (check.may_exist()[0] == 0) return WriteAbsent(out, framing, check, HeadersFor(check));
  WriteHttpReply(out, framing, {200, HeadersFor(check)}, {R"({"status":"maybe"})"});
}

void WriteChecks(std::string& out, const HttpFraming& framing, const Check& check, Peer& peer) {
  std::string list;
  for (const uint8_t maybe : check.may_exist()) list += maybe != 0 ? "true," : "false,";
  if (!list.empty()) list.pop_back();
  if (!peer.MakeRoom(out, list.size())) return WriteNoRoom(out, framing);
  WriteHttpReply(out, framing, {200, HeadersFor(check)}, {"{\"data\":[", list, "]}"});
}

// For the meanings of one key.
void WriteAnyCheck(std::string& out, const HttpFraming& framing, const Check& check,
                   Peer& /*peer*/) {
  const size_t absent = std::ranges::count(check.may_exist(), 0);
  const bool would_deny = check.LacksAll();
  check.tally().CountKey(would_deny, absent == check.size());
  WriteHttpReply(out, framing, {200, would_deny ? HeadersFor(check) : kFromFilter},
                 {absent == check.size() ? R"({"data":[false]})" : kMayExist});
}

void WriteMany(std::string& out, const HttpFraming& framing, const Lookup& lookup, Peer& peer) {
  const auto text_of = [](const Answer& answer) -> std::string_view {
    return answer.outcome == Outcome::kFound ? *answer.text : "null";
  };
  size_t bytes = 0;
  for (const Answer& answer : lookup.answers()) {
    if (answer.outcome == Outcome::kUnavailable)
      return WriteUnavailable(out, framing, lookup, answer);
    bytes += (bytes == 0 ? 0 : 1) + text_of(answer).size();
    if (bytes > kMaxReplyBytes) break;
  }
  if (const auto refusal = MakeRoomForRows(peer, out, bytes))
    return WriteUnavailable(out, framing, lookup, *refusal);
  lookup.tally().CountLookup(lookup.answers());
  constexpr std::string_view kStart = "{\"data\":[";
  constexpr std::string_view kEnd = "]}";
  WriteHttpHead(out, framing, {200, HeadersFor(lookup.answers())},
                kStart.size() + bytes + kEnd.size());
  out += kStart;
  for (const Answer& answer : lookup.answers()) {
    if (&answer != lookup.answers().data()) out += ',';
    out += text_of(answer);
  }
  out += kEnd;
}

template <auto kWrite, typename Kind>
void Start(const HttpCall& call, const std::shared_ptr<Kind>& request) {
  ReplyWhenDone(request, call.peer,
                [framing = call.framing, &peer = call.peer](std::string& out, const Kind& done) {
                  kWrite(out, framing, done, peer);
                });
}

template <auto kWrite, typename Kind>
void AnswerOne(const HttpCall& call, const std::shared_ptr<Kind>& request) {
  if (const Status added = request->AddKey(call.key); !added.ok())
    return call.RefuseKeys(added.error().message);
  Start<kWrite>(call, request);
}

template <auto kWrite, typename Kind>
void AnswerMany(const HttpCall& call, const std::shared_ptr<Kind>& request) {
  const auto keys = ParseKeyList(call.request.body, kMaxKeysPerRequest, call.key_parts());
  if (!keys.ok()) return call.RefuseKeys(keys.error().message);
  request->Reserve(keys->size());
  for (size_t i = 0; i < keys->size(); ++i) {
    if (const Status added = request->AddKey((*keys)[i]); !added.ok()) {
      return call.RefuseKeys(Cat("keys[", i, "]: ", added.error().message), keys->size());
    }
  }
  Start<kWrite>(call, request);
}

bool HasSwitch(std::string_view target, std::string_view name) {
  for (size_t at = target.find('?'); at != std::string_view::npos; at = target.find('&', at + 1)) {
    const std::string_view parameter = target.substr(at + 1, target.find('&', at + 1) - at - 1);
    if (parameter.substr(0, parameter.find('=')) != name) continue;
    const std::string_view value = parameter.substr(name.size());
    if (value != "=0" && value != "=false") return true;
  }
  return false;
}

std::shared_ptr<Lookup> NewLookup(const HttpCall& call) {
  auto lookup = std::make_shared<Lookup>(call.guard(), call.peer.executor(), Lookup::Kind::kRows,
                                         call.peer.buffer_share);
  lookup->LeaveUncounted();
  if (HasSwitch(call.request.target, "fresh")) lookup->RequireFresh();
  return lookup;
}

// It says what shadow mode would deny.
std::shared_ptr<Check> NewCheck(const HttpCall& call) {
  auto check = std::make_shared<Check>(call.guard(), call.peer.executor(), call.peer.buffer_share);
  check->Rehearse();
  return check;
}

// Returns false if the key must pass.
bool AddMeanings(const ServedGuard& served, const std::string& key, Check& check) {
  const auto view = served.guard->trust().view();
  const auto codecs = view->source->codec().parts();
  const auto texts = SplitSpelling(key, codecs.size());
  if (!texts.ok()) return false;
  std::vector<Choice> parts(codecs.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = Choose(codecs[i], served.guard->options().reject_malformed_keys,
                      {.certain = {(*texts)[i]}});
  }
  std::vector<std::string> keys;
  if (!AddKeys(parts, keys)) return false;
  // The other meanings of a real row are absent, and would make each of its requests wait for a
  // fence. Its own is checked alone, to be learned if it is a false positive.
  NarrowToPresent(*served.guard, keys);
  return check.AddKeys(std::vector<std::string_view>(keys.begin(), keys.end())).ok();
}

// For one key as an application's URL has it.
void CheckFromUrl(const HttpCall& call) {
  const auto keys = ParseKeyList(call.request.body, kMaxKeysPerRequest, call.key_parts());
  if (!keys.ok()) return call.RefuseKeys(keys.error().message);
  if (keys->size() != 1) return call.Fail(400, "with from_url, send one key");
  const std::shared_ptr<Check> check = NewCheck(call);
  check->LeaveUncounted();
  if (AddMeanings(*call.served, keys->front(), *check)) return Start<WriteAnyCheck>(call, check);
  check->tally().CountKey(/*lacking=*/false, /*denied=*/false);
  call.Reply({}, kMayExist);
}

}  // namespace

void LookUpOne(const HttpCall& call) { AnswerOne<WriteOne>(call, NewLookup(call)); }
void LookUpMany(const HttpCall& call) { AnswerMany<WriteMany>(call, NewLookup(call)); }
void CheckOne(const HttpCall& call) { AnswerOne<WriteCheck>(call, NewCheck(call)); }
void CheckMany(const HttpCall& call) {
  if (HasSwitch(call.request.target, "from_url")) return CheckFromUrl(call);
  AnswerMany<WriteChecks>(call, NewCheck(call));
}

}  // namespace keysieve

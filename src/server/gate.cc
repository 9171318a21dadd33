#include "server/http_call.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/url.h"
#include "server/reply_when_done.h"
#include "server/url_keys.h"

namespace keysieve {
namespace {

using Checks = std::vector<std::shared_ptr<Check>>;

bool OnlyReads(const HttpRequest& request) {
  const auto reads = [](std::string_view method) { return method == "GET" || method == "HEAD"; };
  return reads(request.method) && reads(request.Header("X-Original-Method").value_or("GET")) &&
         reads(request.Header("X-Forwarded-Method").value_or("GET"));
}

std::string_view OriginalTarget(const HttpRequest& request) {
  const std::string_view own = std::string_view(request.target).substr(kGatePath.size());
  if (own.substr(0, own.find('?')).size() > 1) return own;
  if (const auto original = request.Header("X-Original-URI")) return *original;
  return request.Header("X-Forwarded-Uri").value_or(own);
}

// Frameworks put these pages where a key would be, without their users ever typing the route.
bool IsConventionalPage(std::string_view key) {
  const std::string_view stem = key.substr(0, key.find('.'));
  return EqualsIgnoringCase(stem, "new") || EqualsIgnoringCase(stem, "create");
}

struct Match {
  bool well_formed() const { return std::ranges::all_of(parts, &Choice::well_formed); }

  ServedGuard* served;
  std::vector<Choice> parts;
};

// Null if the request must pass.
std::optional<Match> MatchFor(ServedGuard& served, std::vector<Readings> readings) {
  const auto view = served.guard->trust().view();
  const auto codecs = view->source->codec().parts();
  // An exception, a URL that cannot be read, or a table that is not open yet.
  if (readings.size() != codecs.size()) return std::nullopt;
  Match match{&served};
  for (size_t i = 0; i < codecs.size(); ++i) {
    match.parts.push_back(
        Choose(codecs[i], served.guard->options().reject_malformed_keys, std::move(readings[i])));
    if (std::ranges::any_of(match.parts[i].texts, IsConventionalPage)) return std::nullopt;
  }
  return match;
}

// /coupons/7.json is not a malformed /coupons/{key} if the guard has /coupons/{key}.json too.
bool Explains(const Match& other, const Match& malformed) {
  const auto extends = [](const Choice& part, const Choice& others) {
    return part.texts.size() == 1 && part.texts[0].starts_with(others.texts[0]);
  };
  return other.served == malformed.served && other.well_formed() &&
         std::ranges::equal(malformed.parts, other.parts, extends);
}

// Leaves what a malformed part may mean as bytes. Returns false if no key is left.
bool DropMalformed(Match& match) {
  for (Choice& part : match.parts) {
    if (!part.well_formed) part.texts.clear();
  }
  return std::ranges::count(match.parts, size_t{0}, &Choice::size) == 0;
}

// A check for each route that matches; none if the request must pass.
Checks ChecksFor(const HttpCall& call) {
  if (!OnlyReads(call.request)) return {};
  const std::string_view target = OriginalTarget(call.request);
  const std::vector<std::string> segments = UnambiguousSegments(target);
  std::vector<Match> matches;
  for (const auto& [pattern, served] : call.catalog->routes) {
    auto readings = pattern.Match(segments, target);
    if (!readings) continue;
    std::optional<Match> match = MatchFor(*served, std::move(*readings));
    if (!match) return {};
    matches.push_back(std::move(*match));
  }
  Checks checks;
  for (Match& match : matches) {
    const auto explains = [&](const Match& other) { return Explains(other, match); };
    if (!match.well_formed() && std::ranges::any_of(matches, explains) && !DropMalformed(match))
      continue;
    Check& check = *checks.emplace_back(NewCheck(call, *match.served));
    if (!AddKeys(match.parts, *match.served->guard, check)) return {};
  }
  return checks;
}

void WriteVerdict(std::string& out, const HttpFraming& framing, int denial, const Checks& checks) {
  bool all_absent = !checks.empty();
  bool in_shadow = false;
  for (const auto& check : checks) {
    const size_t absent = std::ranges::count(check->may_exist(), 0);
    all_absent &= absent + check->overruled() == check->size();
    in_shadow |= check->overruled() > 0;
  }
  if (!all_absent || in_shadow) {
    // Without a body, because nginx closes the connection rather than read one.
    return WriteHttpReply(out, framing, {200, all_absent ? kWouldDeny : ""}, {});
  }
  const std::string body = ErrorBody(checks[0]->guard().options().name + " not found");
  WriteHttpReply(out, framing, {denial, "Keysieve-Source: filter\r\n"}, {body});
}

}  // namespace

void Gate(const HttpCall& call) {
  const std::string_view deny = call.request.Header("Keysieve-Deny").value_or("404");
  if (deny != "403" && deny != "404") return call.Fail(400, "Keysieve-Deny must be 403 or 404");
  const int denial = deny == "403" ? 403 : 404;
  const Checks checks = ChecksFor(call);
  const Requests waiting = StartAll(checks);
  if (waiting.empty()) return WriteVerdict(call.peer.Reply(), call.framing, denial, checks);
  const ReplyWriter write = [framing = call.framing, denial, checks](std::string& out) {
    WriteVerdict(out, framing, denial, checks);
  };
  WhenAllDone(waiting, [fulfil = call.peer.Defer(1), write] { fulfil(write); });
}

}  // namespace keysieve

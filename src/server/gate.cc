#include "server/http_call.h"

#include <algorithm>

#include "base/text.h"
#include "guard/check.h"
#include "server/reply_when_done.h"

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
  return request.Header("X-Forwarded-Uri").value_or("");
}

// Frameworks put these pages where a key would be, without their users ever typing the route.
bool IsConventionalPage(std::string_view key) {
  const std::string_view stem = key.substr(0, key.find('.'));
  return EqualsIgnoringCase(stem, "new") || EqualsIgnoringCase(stem, "create");
}

// A check for each route that matches; none if the request must pass.
Checks ChecksFor(const HttpCall& call) {
  if (!OnlyReads(call.request)) return {};
  const std::vector<std::string> segments = UnambiguousSegments(OriginalTarget(call.request));
  struct Match {
    ServedGuard* guard;
    std::string_view key;
    bool well_formed;
  };
  std::vector<Match> matches;
  for (const auto& [pattern, served] : call.catalog->routes) {
    const auto key = pattern.Match(segments);
    if (!key) continue;
    if (pattern.exception() || IsConventionalPage(*key)) return {};
    Key parsed;
    matches.push_back(
        {served, *key, served->guard->trust().view()->source->codec().Parse(*key, parsed).ok()});
  }
  Checks checks;
  for (const Match& match : matches) {
    // /coupons/7.json is not a malformed /coupons/{key} if the guard has /coupons/{key}.json too.
    const auto explains = [&](const Match& other) {
      return other.guard == match.guard && other.well_formed && match.key.starts_with(other.key);
    };
    if (!match.well_formed && std::ranges::any_of(matches, explains)) continue;
    checks.push_back(std::make_shared<Check>(Hold(call.catalog, *match.guard), call.peer.executor(),
                                             call.peer.allowance));
    if (!checks.back()->AddKey(match.key).ok()) return {};
  }
  return checks;
}

void WriteVerdict(std::string& out, const HttpFraming& framing, int denial, const Checks& checks) {
  const auto absent = [](const auto& check) { return check->may_exist()[0] == 0; };
  if (checks.empty() || !std::ranges::all_of(checks, absent)) {
    // Without a body, because nginx closes the connection rather than read one.
    return WriteHttpReply(out, framing, {}, {});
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

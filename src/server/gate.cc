#include "server/http_call.h"

#include <algorithm>

#include "base/text.h"
#include "guard/check.h"
#include "protocol/url.h"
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
  return request.Header("X-Forwarded-Uri").value_or(own);
}

// Frameworks put these pages where a key would be, without their users ever typing the route.
bool IsConventionalPage(std::string_view key) {
  const std::string_view stem = key.substr(0, key.find('.'));
  return EqualsIgnoringCase(stem, "new") || EqualsIgnoringCase(stem, "create");
}

// The keys that a URL may ask one route for.
struct Match {
  ServedGuard* served;
  std::vector<std::string> keys;
  bool well_formed;
};

// PHP and MySQL take "7-red" for 7.
void AddLeadingDigits(const std::vector<std::string>& texts, std::vector<std::string>& keys) {
  for (const std::string& text : texts) {
    std::string digits = text.substr(0, text.find_first_not_of("0123456789"));
    if (digits.empty() || std::ranges::find(keys, digits) != keys.end()) continue;
    keys.push_back(std::move(digits));
  }
}

Match Choose(ServedGuard& served, Readings readings) {
  const auto view = served.guard->trust().view();
  const auto malformed = [&](const std::string& text) {
    Key key;
    return text.size() <= kMaxKeyBytes && !view->source->codec().Parse(text, key).ok();
  };
  std::vector<std::string> keys = std::move(readings.certain);
  const bool well_formed = std::ranges::none_of(keys, malformed);
  std::vector<std::string> dropped;
  for (std::string& text : readings.possible) {
    (malformed(text) ? dropped : keys).push_back(std::move(text));
  }
  if (keys.empty()) return {&served, std::move(dropped), false};
  if (view->source->codec().is_integer() && !served.guard->options().reject_malformed_keys) {
    AddLeadingDigits(dropped, keys);
  }
  return {&served, std::move(keys), well_formed};
}

// A check for each route that matches; none if the request must pass.
Checks ChecksFor(const HttpCall& call) {
  if (!OnlyReads(call.request)) return {};
  const std::string_view target = OriginalTarget(call.request);
  const std::vector<std::string> segments = UnambiguousSegments(target);
  std::vector<Match> matches;
  for (const auto& [pattern, served] : call.catalog->routes) {
    std::optional<Readings> readings = pattern.Match(segments, target);
    if (!readings) continue;
    if (readings->empty()) return {};
    matches.push_back(Choose(*served, std::move(*readings)));
    if (std::ranges::any_of(matches.back().keys, IsConventionalPage)) return {};
  }
  Checks checks;
  for (const Match& match : matches) {
    // /coupons/7.json is not a malformed /coupons/{key} if the guard has /coupons/{key}.json too.
    const auto explains = [&](const Match& other) {
      return other.served == match.served && other.well_formed && match.keys.size() == 1 &&
             match.keys[0].starts_with(other.keys[0]);
    };
    if (!match.well_formed && std::ranges::any_of(matches, explains)) continue;
    checks.push_back(NewCheck(call, *match.served));
    for (const std::string& key : match.keys) {
      if (!checks.back()->AddKey(key).ok()) return {};
    }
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

#include "server/http_call.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "key/composite.h"
#include "protocol/key_list.h"
#include "server/access.h"

namespace keysieve {
namespace {

void Rebuild(const HttpCall& call) {
  call.served->RequestRebuild();
  call.Reply({202}, R"({"status":"accepted"})");
}

void Announce(const HttpCall& call) {
  const auto keys = ParseKeyList(call.request.body, kMaxKeysPerRequest, call.key_parts());
  if (!keys.ok()) return call.Fail(400, keys.error().message);
  const auto announced =
      call.served->Announce(std::vector<std::string_view>(keys->begin(), keys->end()));
  if (!announced.ok()) return call.Fail(400, announced.error().message);
  call.Reply({}, Cat("{\"announced\":", keys->size(), "}"));
}

void SetShadow(const HttpCall& call) {
  const Result<bool> shadow = ParseSwitch(call.request.body, "shadow");
  if (!shadow.ok()) return call.Fail(400, shadow.error().message);
  call.guard()->SetShadow(*shadow);
  call.Reply({}, Cat("{\"shadow\":", *shadow ? "true" : "false", "}"));
}

void ShowStatus(const HttpCall& call) { call.Reply({}, StatusJson(call.service)); }

void ShowMetrics(const HttpCall& call) {
  call.Reply({.content_type = "text/plain; version=0.0.4; charset=utf-8"},
             MetricsText(call.service));
}

void Alive(const HttpCall& call) { call.Reply({}, R"({"status":"alive"})"); }

// A guard that a reload has added, or whose table cannot be scanned, does not keep the others'
// clients away. On PostgreSQL, the transaction that locks one table holds up every first build.
const std::string* GuardToWaitFor(const GuardMap& guards) {
  const auto built = [](const auto& entry) {
    return entry.second->guard->trust().view()->builds > 0;
  };
  const auto locked = [](const auto& entry) { return entry.second->report().rebuild.locked_out; };
  const bool some_serve =
      std::ranges::any_of(guards, built) ||
      (std::ranges::any_of(guards, locked) && !std::ranges::all_of(guards, locked));
  for (const auto& entry : guards) {
    const auto& [name, served] = entry;
    if (built(entry) || !served->from_the_start()) continue;
    if (some_serve && served->has_failed()) continue;
    return &name;
  }
  return nullptr;
}

void Ready(const HttpCall& call) {
  const std::string* name = call.service.was_ready ? nullptr : GuardToWaitFor(call.catalog->guards);
  if (name != nullptr) {
    return call.Fail(503, Cat("guard ", *name, " is loading"), "Retry-After: 1\r\n");
  }
  call.service.was_ready = true;
  call.Reply({}, R"({"status":"ready"})");
}

// What follows a route's prefix in the path.
enum class Tail { kNothing, kGuard, kGuardAndKey, kAnyPath };

struct Route {
  std::string_view method;  // Empty for any.
  std::string_view prefix;
  Tail tail;
  Access access;
  HttpHandler handler;

  bool Matches(std::string_view path) const {
    if (!path.starts_with(prefix)) return false;
    const std::string_view rest = path.substr(prefix.size());
    if (tail == Tail::kNothing) return rest.empty();
    if (tail == Tail::kAnyPath) return rest.empty() || rest[0] == '/';
    return (rest.find('/') == std::string_view::npos) == (tail == Tail::kGuard);
  }
};

constexpr std::array kRoutes = std::to_array<Route>({
    {"GET", "/v1/lookup/", Tail::kGuardAndKey, Access::kUser, LookUpOne},
    {"GET", "/v1/check/", Tail::kGuardAndKey, Access::kUser, CheckOne},
    {"", kGatePath, Tail::kAnyPath, Access::kGateway, Gate},
    {"POST", "/v1/query", Tail::kNothing, Access::kUser, AnswerQuery},
    {"POST", "/v1/query/tables", Tail::kNothing, Access::kUser, CompareTables},
    {"GET", kSessionPath, Tail::kAnyPath, Access::kUser, ShowSessionSql},
    {"POST", "/v1/lookup/", Tail::kGuard, Access::kUser, LookUpMany},
    {"POST", "/v1/check/", Tail::kGuard, Access::kUser, CheckMany},
    {"POST", "/v1/rebuild/", Tail::kGuard, Access::kAdmin, Rebuild},
    {"POST", "/v1/announce/", Tail::kGuard, Access::kAdmin, Announce},
    {"PUT", "/v1/shadow/", Tail::kGuard, Access::kAdmin, SetShadow},
    {"GET", "/v1/status", Tail::kNothing, Access::kUser, ShowStatus},
    {"GET", "/metrics", Tail::kNothing, Access::kUser, ShowMetrics},
    {"GET", "/healthz", Tail::kNothing, Access::kPublic, Alive},
    {"GET", "/readyz", Tail::kNothing, Access::kPublic, Ready},
    {"GET", "/page/history", Tail::kNothing, Access::kUser, ServeHistory},
    {"GET", "/", Tail::kNothing, Access::kPublic, ServePageFile},
    {"GET", "/page.css", Tail::kNothing, Access::kPublic, ServePageFile},
    {"GET", "/page.js", Tail::kNothing, Access::kPublic, ServePageFile},
    {"GET", "/page", Tail::kAnyPath, Access::kPublic, ServePageFile},
});

Result<std::string> KeyInPath(std::string_view path, std::span<const std::string> columns) {
  if (static_cast<size_t>(std::ranges::count(path, '/')) + 1 != columns.size()) {
    return Error{Cat("unknown route; this guard's key takes ", columns.size(),
                     columns.size() == 1 ? " segment" : " segments",
                     " of the path, percent-encoded: ", Join(columns, "/"))};
  }
  if (columns.size() == 1) return PercentDecode(path);
  std::vector<std::string> parts;
  for (const std::string_view segment : Split(path, '/')) {
    KS_ASSIGN(parts.emplace_back(), PercentDecode(segment));
  }
  return JoinSpellings(parts);
}

Status ReadTail(HttpCall& call, std::string_view tail) {
  const std::string_view name = tail.substr(0, tail.find('/'));
  const auto guard = call.catalog->guards.find(name);
  if (guard == call.catalog->guards.end()) {
    return Error{Cat("unknown guard \"", name.substr(0, 100), "\"; /v1/status lists the guards")};
  }
  call.served = guard->second.get();
  if (name.size() < tail.size()) {
    KS_ASSIGN(call.key,
              KeyInPath(tail.substr(name.size() + 1), call.served->guard->options().table.key));
  }
  return {};
}

Caller CallerOf(const HttpCall& call) {
  if (call.service.http_on_socket) return Caller::kUnixSocket;
  return call.peer.loopback() ? Caller::kLoopback : Caller::kRemote;
}

}  // namespace

// Nothing here replies 404: that status means only that a row is absent.
HttpHandler ResolveRoute(HttpCall& call) {
  const std::string_view target = call.request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::string_view method = call.framing.head ? "GET" : std::string_view(call.request.method);
  const auto* route =
      std::ranges::find_if(kRoutes, [&](const Route& r) { return r.Matches(path); });
  if (route == kRoutes.end()) {
    call.Fail(400, "unknown route; a lookup is /v1/lookup/GUARD/KEY, with KEY percent-encoded");
  } else if (!route->method.empty() && route->method != method) {
    call.Fail(405, Cat("this route takes ", route->method), Cat("Allow: ", route->method, "\r\n"));
  } else if (const auto denial =
                 CheckAccess(route->access, call.catalog->tokens, call.request, CallerOf(call))) {
    call.Fail(denial->status, denial->reason,
              denial->status == 401 ? "WWW-Authenticate: Bearer\r\n" : "");
  } else {
    const bool has_tail = route->tail == Tail::kGuard || route->tail == Tail::kGuardAndKey;
    const Status read = has_tail ? ReadTail(call, path.substr(route->prefix.size())) : Status();
    if (read.ok()) return route->handler;
    call.served != nullptr ? call.RefuseKeys(read.error().message)
                           : call.Fail(400, read.error().message);
  }
  return nullptr;
}

}  // namespace keysieve

#pragma once

#include "net/session.h"
#include "protocol/http_reply.h"
#include "server/catalog.h"

namespace keysieve {

class VisitDeadlines;

// One request, as a route sees it. The route must reply once, or defer the reply.
struct HttpCall {
  const Service& service;
  const std::shared_ptr<const Catalog> catalog;
  const HttpRequest& request;
  Peer& peer;
  std::shared_ptr<VisitDeadlines>& deadlines;  // The connection's. Null until the gate needs them.
  HttpFraming framing;
  // From the path, for the routes that have them.
  ServedGuard* served = nullptr;
  std::string key;

  std::shared_ptr<Guard> guard() const { return Hold(catalog, *served); }
  size_t key_parts() const { return served->guard->options().table.key.size(); }
  void Reply(const HttpHead& head, std::string_view body) const {
    WriteHttpReply(peer.Reply(), framing, head, {body});
  }
  void Fail(int status, std::string_view message, std::string_view headers = {}) const {
    Reply({status, headers}, ErrorBody(message));
  }
  void RefuseKeys(std::string_view message, size_t keys = 1) const {
    served->guard->tally().CountMalformed(keys);
    Fail(400, message);
  }
};

using HttpHandler = void (*)(const HttpCall&);

// Finds the request's handler, checks access, and sets the call's guard and key. If any of that
// fails, it replies and returns null.
HttpHandler ResolveRoute(HttpCall& call);

// The handlers. http_routes.cc has the table of them.
void LookUpOne(const HttpCall& call);
void LookUpMany(const HttpCall& call);
void CheckOne(const HttpCall& call);
void CheckMany(const HttpCall& call);

// On a reply that lets a key pass only because of shadow mode.
inline constexpr std::string_view kWouldDeny = "Keysieve-Would-Deny: true\r\n";

inline constexpr std::string_view kGatePath = "/v1/gate";

// Tells a gateway whether to pass a request on. In any doubt, it says yes.
void Gate(const HttpCall& call);

inline constexpr std::string_view kSessionPath = "/v1/query/session";

// The query guard.
void ShowSessionSql(const HttpCall& call);
void AnswerQuery(const HttpCall& call);
void CompareTables(const HttpCall& call);

// The body of /v1/status.
std::string StatusJson(const Service& service);

// The body of /metrics, in Prometheus's text format.
std::string MetricsText(const Service& service);

// The files of page/. They hold no data, so they need no token.
void ServePageFile(const HttpCall& call);
// What the page draws, from the time `after` on.
void ServeHistory(const HttpCall& call);

}  // namespace keysieve

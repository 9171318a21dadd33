#pragma once

#include "server/http_call.h"

// What the HTTP routes do. http_routes.cc has the table of them.
namespace keysieve {

void LookUpOne(const HttpCall& call);
void LookUpMany(const HttpCall& call);
void CheckOne(const HttpCall& call);

inline constexpr std::string_view kGatePath = "/v1/gate";

// Tells a gateway whether to pass a request on. In any doubt, it says yes.
void Gate(const HttpCall& call);

// The body of /v1/status.
std::string StatusJson(const Service& service);

// The body of /metrics, in Prometheus's text format.
std::string MetricsText(const Service& service);

// The files of page/. They hold no data, so they need no token.
void ServePage(const HttpCall& call);
void ServePageStyle(const HttpCall& call);
void ServePageScript(const HttpCall& call);

}  // namespace keysieve

#pragma once

#include "server/http_call.h"

// The table of HTTP routes, which the HTTP session asks.
namespace keysieve {

using HttpHandler = void (*)(const HttpCall&);

// Finds the request's handler, checks access, and sets the call's guard and key. If any of that
// fails, it replies and returns null.
HttpHandler ResolveRoute(HttpCall& call);

}  // namespace keysieve

#pragma once

#include "server/http_call.h"

namespace keysieve {

// The files of page/. They hold no data, so they need no token.
void ServePage(const HttpCall& call);
void ServePageStyle(const HttpCall& call);
void ServePageScript(const HttpCall& call);

}  // namespace keysieve

#pragma once

#include "server/http_call.h"

namespace keysieve {

inline constexpr std::string_view kGatePath = "/v1/gate";

// Tells a gateway whether to pass a request on. In any doubt, it says yes.
void Gate(const HttpCall& call);

}  // namespace keysieve

#pragma once

#include <string>

#include "server/service.h"

namespace keysieve {

// The body of /v1/status.
std::string StatusJson(const Service& service);

}  // namespace keysieve

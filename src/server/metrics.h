#pragma once

#include <string>

#include "server/service.h"

namespace keysieve {

// The body of /metrics, in Prometheus's text format.
std::string MetricsText(const Service& service);

}  // namespace keysieve

#pragma once

#include "base/result.h"

namespace keysieve {

// `keysieve demo`: attacks a real daemon over HTTP while its table grows, checks every answer
// against the table, and prints the counts. Fails if an answer was wrong.
// With `serve`, it prints the status page's address and attacks gently until it is stopped.
Status RunDemo(bool serve);

}  // namespace keysieve

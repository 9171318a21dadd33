#pragma once

#include "base/published.h"
#include "net/server.h"
#include "server/catalog.h"

namespace keysieve {

// What the listeners serve. It outlives every session.
struct Service {
  Published<Catalog> catalog;
  GuardContext context;
  const Server& server;
};

}  // namespace keysieve

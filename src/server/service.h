#pragma once

#include <map>
#include <memory>
#include <string>

#include "guard/guard.h"
#include "net/server.h"

namespace keysieve {

using GuardMap = std::map<std::string, std::shared_ptr<Guard>, std::less<>>;

// Empty when unset.
struct Tokens {
  std::string user;
  std::string admin;
};

// What the routes serve. It outlives every session.
struct Service {
  GuardMap guards;
  GuardContext context;
  Tokens tokens;
  const Server& server;
};

}  // namespace keysieve

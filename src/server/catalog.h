#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "guard/guard.h"
#include "protocol/path_pattern.h"

namespace keysieve {

using GuardMap = std::map<std::string, std::shared_ptr<Guard>, std::less<>>;

// Empty when unset.
struct Tokens {
  std::string user;
  std::string admin;
};

// The guards under all the names that clients have for them, and who may ask. It never changes.
struct Catalog {
  struct Route {
    PathPattern pattern;
    std::shared_ptr<Guard> guard;
  };

  // The guards' routes must parse.
  Catalog(GuardMap by_name, Tokens required, std::string prefix);

  // The guard for a BF.* command's name, or null.
  const std::shared_ptr<Guard>* FindFilter(std::string_view name) const;
  // The guard for GUARD:KEY, or null. Leaves KEY in `name`.
  const std::shared_ptr<Guard>* FindRow(std::string_view& name) const;

  const GuardMap guards;
  const Tokens tokens;
  const std::string key_prefix;  // That a Redis client may put before every name.
  GuardMap filters;              // By name and by alias.
  std::vector<Route> routes;
};

}  // namespace keysieve

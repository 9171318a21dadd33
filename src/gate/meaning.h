#pragma once

#include "gate/gated_guard.h"

namespace keysieve {

// One thing that a URL may ask for. It is a miss if all of its keys are absent, or it has none.
struct Meaning {
  struct Keys {
    GatedGuard* gated;
    std::vector<std::string> texts;
  };

  void Add(GatedGuard* gated, std::vector<std::string> texts);
  size_t size() const;
  // The guard whose allowance applies: the one with the least, and of those one with an index.
  GatedGuard& strictest() const;

  std::vector<Keys> by_guard;  // Never empty.
  bool sure = false;           // No application takes the URL for anything else.
};

// The keys that one route has found in a URL.
struct RouteKeys {
  std::string_view parameters;  // The route's, in some form. Empty if it has none.
  Meaning::Keys keys;
};

// Adds one meaning of all the keys, unless no route has found any. An application may go by a
// parameter in place of the path or of another, so each route with its own adds one more.
void AddMeanings(std::vector<RouteKeys> found, bool sure, std::vector<Meaning>& meanings);

// Frameworks put these pages where a key would be, without their users ever typing the route.
bool IsConventionalPage(std::string_view key);

}  // namespace keysieve

#pragma once

#include "gate/gated_guard.h"
#include "gate/route_index.h"

namespace keysieve {

// One thing that a URL may ask for. It is a miss if all of its keys are absent, or it has none.
struct Meaning {
  struct Keys {
    GatedGuard* gated;
    std::vector<std::string> texts;
  };

  void Add(GatedGuard* gated, std::vector<std::string> texts);
  size_t size() const;
  // The guard whose allowance applies: the one with the least.
  GatedGuard& strictest() const;

  std::vector<Keys> by_guard;  // Never empty.
  bool sure = false;           // No application takes the URL for anything else.
};

struct UrlMeanings {
  // Without meanings: the guard of a route that matched, if one did, and whether as an exception.
  GatedGuard* matched = nullptr;
  bool excepted = false;
  // The URL is a miss if any of them is. Only the first can be sure.
  std::vector<Meaning> meanings;
};

// The routes of all guards, and which keys they find in a URL. Thread-safe once it is filled.
class Routes {
 public:
  // The guard's routes must parse, and it must outlive this.
  void Add(GatedGuard& gated);

  UrlMeanings Read(std::string_view target) const;

 private:
  struct Route {
    RoutePattern pattern;
    RoutePattern in_any_case;
    GatedGuard* gated;
  };
  struct Plain;

  Plain ReadPlainly(const std::vector<std::string>& segments, std::string_view target) const;
  void ReadLoosely(std::string_view target, UrlMeanings& url) const;

  std::vector<Route> routes_;
  RouteIndex index_;
};

}  // namespace keysieve

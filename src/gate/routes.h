#pragma once

#include "gate/meaning.h"
#include "gate/route_index.h"

namespace keysieve {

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

  Plain ReadPlainly(const std::vector<std::string>& segments, LooseQuery& query) const;
  void AddStem(std::vector<std::string> segments, LooseQuery& query,
               std::vector<Meaning>& meanings) const;
  void ReadLoosely(LooseQuery& query, UrlMeanings& url) const;

  std::vector<Route> routes_;
  RouteIndex index_;
};

}  // namespace keysieve

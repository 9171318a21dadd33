#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gate/route_pattern.h"
#include "gate/spellings.h"

namespace keysieve {

// Finds the few routes that a URL may match, in a time that does not grow with their number. It is
// a tree of their outlines: first the segments, then the parameters.
class RouteIndex {
 public:
  RouteIndex();
  ~RouteIndex();

  void Add(const RoutePattern::Outline& outline, size_t route);

  // In order, each once. It leaves out none that matches in some reading of the query.
  std::vector<size_t> Find(std::span<const std::string> segments, LooseQuery& query) const;
  const LooseQuery::Names& parameter_names() const { return parameter_names_; }

 private:
  struct Node;
  class Search;

  const std::unique_ptr<Node> root_;
  LooseQuery::Names parameter_names_;
};

}  // namespace keysieve

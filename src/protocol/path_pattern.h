#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace keysieve {

// The decoded segments of a request's path, without its query and its trailing slashes. Empty if
// applications do not all read that path in the same way.
std::vector<std::string> UnambiguousSegments(std::string_view target);

// One of a guard's `routes`, such as "/shops/{shop}/coupons/{key}.json" or "!/coupons/popular".
class PathPattern {
 public:
  static Result<PathPattern> Parse(std::string_view text);

  // It names paths that are never to be denied.
  bool exception() const { return exception_; }

  // If the path matches, what stands for {key}.
  std::optional<std::string_view> Match(const std::vector<std::string>& segments) const;

 private:
  struct Segment {
    std::string before;
    std::optional<std::string> name;  // Of the placeholder.
    std::string after;
  };

  std::vector<Segment> segments_;
  bool exception_ = false;
};

}  // namespace keysieve

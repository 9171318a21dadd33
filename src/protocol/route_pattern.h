#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace keysieve {

// What a URL may give for a route's {key}.
struct Readings {
  // An application that finds one of these malformed may still make a key of it.
  std::vector<std::string> certain;
  // These count only if they are well-formed: "99" and "99-red" in /p/99-red-hat.
  std::vector<std::string> possible;

  // Then the URL matches, but what it asks for cannot be told.
  bool empty() const { return certain.empty() && possible.empty(); }
};

// One of a guard's `routes`, such as "/p/{key}-{slug}", "/product?id={key}" or "!/coupons/popular".
// The gate matches each request against them all.
class RoutePattern {
 public:
  static Result<RoutePattern> Parse(std::string_view text);

  // Null if the URL does not match. An exception has no readings. `segments` are the target's
  // UnambiguousSegments().
  std::optional<Readings> Match(const std::vector<std::string>& segments,
                                std::string_view target) const;

 private:
  // A segment of the path, or a parameter's value.
  struct Part {
    static std::optional<Part> Parse(std::string_view text);
    bool Matches(std::string_view text) const;
    // Returns false if there are too many.
    bool AddKeys(std::string_view text, std::vector<std::string>& keys) const;

    std::vector<std::string> literals;  // With a placeholder between each two.
    std::optional<size_t> key;          // The literal that follows {key}.
  };
  struct Parameter {
    std::string name;
    Part value;
  };

  std::vector<Part> segments_;
  std::vector<Parameter> parameters_;
  bool open_ended_ = false;  // By "/*".
  bool exception_ = false;   // Its literals are in lower case.
};

}  // namespace keysieve

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace keysieve {

// What a URL may give for one part of a route's key.
struct Readings {
  // An application that finds one of these malformed may still make a key of it.
  std::vector<std::string> certain;
  // These count only if they are well-formed: "99" and "99-red" in /p/99-red-hat.
  std::vector<std::string> possible;
};

// One of a guard's `routes`, such as "/p/{key}-{slug}", "/product?id={key}" or "!/coupons/popular".
// The gate matches each request against them all.
class RoutePattern {
 public:
  // `columns` are those of the guard's key. They name its placeholders; a single one is also {key}.
  static Result<RoutePattern> Parse(std::string_view text, std::span<const std::string> columns);

  // The readings of each part of the key. Null if the URL does not match. Empty if it matches an
  // exception, or if what it asks for cannot be told. `segments` are the target's
  // UnambiguousSegments().
  std::optional<std::vector<Readings>> Match(const std::vector<std::string>& segments,
                                             std::string_view target) const;

 private:
  // A segment of the path, or a parameter's value.
  struct Part {
    struct KeyPlace {
      size_t part;
      size_t literal;  // The one that follows it.
    };

    static std::optional<Part> Parse(std::string_view text,
                                     std::span<const std::string> placeholders);
    bool Matches(std::string_view text) const;
    // These return false if there are too many.
    bool Read(std::string_view text, bool certain, std::vector<Readings>& readings) const;
    bool AddKeys(std::string_view text, size_t literal, std::vector<std::string>& texts) const;

    std::vector<std::string> literals;  // With a placeholder between each two.
    std::vector<KeyPlace> keys;
  };
  struct Parameter {
    std::string name;
    Part value;
  };

  bool ParsePath(std::string_view path, std::span<const std::string> placeholders);
  bool ParseQuery(std::string_view query, std::span<const std::string> placeholders);
  bool Matches(const Part& part, std::string_view text) const;
  std::optional<std::vector<Readings>> MatchFolded(const std::vector<std::string>& segments,
                                                   std::string_view target) const;

  size_t key_parts_ = 0;
  std::vector<Part> segments_;
  std::vector<Parameter> parameters_;
  bool open_ended_ = false;  // By "/*".
  bool takes_rest_ = false;  // By "/{name*}", the last of `segments_`.
  bool exception_ = false;   // Its literals are in lower case.
};

}  // namespace keysieve

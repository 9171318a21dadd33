#pragma once

#include <functional>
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
  bool cut_short = false;  // There were too many to list.
};

// One of a guard's `routes`, such as "/p/{key}-{slug}", "/product?id={key}" or "!/coupons/popular".
class RoutePattern {
 public:
  // `columns` are those of the guard's key. They name its placeholders; a single one is also {key}.
  static Result<RoutePattern> Parse(std::string_view text, std::span<const std::string> columns);

  // The same route, in which A to Z match in either case.
  RoutePattern IgnoringCase() const;
  bool is_exception() const { return exception_; }
  // Equal for routes with the same ones, and empty without any.
  const std::string& parameter_names() const { return parameter_names_; }

  // A parameter's values, as ValuesOf() gives them.
  using Values = std::function<std::optional<std::vector<std::string>>(std::string_view name)>;
  struct Found {
    std::vector<Readings> parts;  // Of the key.
    bool sure;                    // The URL can be read in no other way.
  };
  // Null if the URL does not match. `segments` are decoded.
  std::optional<Found> Match(const std::vector<std::string>& segments, const Values& values) const;

  // What all URLs that match have in common.
  struct Outline {
    struct Ends {
      std::string first;
      std::optional<std::string> last;  // Null if `first` is the whole text.
    };

    std::vector<Ends> segments;
    bool goes_on;  // With at least one more segment.
    std::vector<std::pair<std::string, Ends>> parameters;
  };
  Outline outline() const;

 private:
  // A segment of the path, or a parameter's value.
  struct Part {
    struct KeyPlace {
      size_t part;
      size_t literal;  // The one that follows it.
    };

    static std::optional<Part> Parse(std::string_view text,
                                     std::span<const std::string> placeholders);
    Outline::Ends ends() const;
    bool Matches(std::string_view text) const;
    void Read(std::string_view text, bool certain, std::vector<Readings>& readings) const;
    // Returns false if there are too many.
    bool AddKeys(std::string_view written, size_t literal, std::vector<std::string>& texts) const;

    std::vector<std::string> literals;  // With a placeholder between each two.
    std::vector<KeyPlace> keys;
    bool ignores_case = false;  // Then its literals are in lower case.
  };
  struct Parameter {
    std::string name;
    Part value;
  };

  bool ParsePath(std::string_view path, std::span<const std::string> placeholders);
  bool ParseQuery(std::string_view query, std::span<const std::string> placeholders);
  std::optional<Found> MatchFolded(const std::vector<std::string>& segments,
                                   const Values& values) const;

  size_t key_parts_ = 0;
  std::vector<Part> segments_;
  std::vector<Parameter> parameters_;
  std::string parameter_names_;
  bool open_ended_ = false;  // By "/*".
  bool takes_rest_ = false;  // By "/{name*}", the last of `segments_`.
  bool exception_ = false;
};

}  // namespace keysieve

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

// What some application may make of a URL that they do not all read in the same way. Each list
// errs on the long side, since a URL with a key that exists in any reading passes.
namespace keysieve {

// PHP's front controller, which a URL may name or leave out.
inline constexpr std::string_view kScript = "index.php";

struct PathReading {
  bool operator==(const PathReading&) const = default;

  std::vector<std::string> segments;  // Decoded.
  // Readings that no browser's URL gives rise to are set apart by this, so that a real key in one
  // cannot cover for an absent key in another, as in /p/7/../999/x.
  int fork = 0;
  bool needs_parameters = false;  // Only a route with parameters reads the path so.
};

std::vector<PathReading> ReadingsOfPath(std::string_view target);

// By FoldedName(), without an array's brackets: each different value, in each of its forms.
using QueryReadings = std::map<std::string, std::vector<std::vector<std::string>>, std::less<>>;

inline constexpr size_t kMostValues = 64;  // Of one parameter. One more stands for all the rest.

QueryReadings ReadingsOfQuery(std::string_view target);

}  // namespace keysieve

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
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

// Whether a URL's suffix, such as "json", asks for a format.
bool IsFormat(std::string_view suffix);

inline constexpr size_t kMostValues = 64;  // Of one parameter. One more stands for all the rest.

// The parameters of a target that some route names. They are read when they are first needed.
class LooseQuery {
 public:
  using Names = std::unordered_set<std::string>;  // As FoldedName() gives them.
  // By those, without an array's brackets: each different value, in each of its forms.
  using Parameters = std::map<std::string, std::vector<std::vector<std::string>>, std::less<>>;

  LooseQuery(std::string_view target, const Names& wanted) : target_(target), wanted_(wanted) {}

  std::string_view target() const { return target_; }
  const Parameters& parameters();

 private:
  void Add(std::string_view parameter, Parameters& parameters) const;

  const std::string_view target_;
  const Names& wanted_;
  std::optional<Parameters> parameters_;
};

}  // namespace keysieve

#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "filter/sizing.h"

// `keysieve plan`, and the commands of `keysieve filter`.
namespace keysieve {

inline constexpr double kDefaultRate = 0.01;
// A false positive there is a lost line.
inline constexpr double kDefaultDedupeRate = 0.00001;

struct FilterArguments {
  std::string file;
  std::string input;
  std::string column;
  FilterKind kind = FilterKind::kBlocked;
  std::optional<double> rate;
  std::optional<uint64_t> capacity;
  bool absent = false;
};

Status Plan(uint64_t keys, double rate, bool json);
Status DescribeFilter(const std::string& path);

// A file is left as it was unless its command succeeds, except that a dedupe's state is also saved
// when its input fails or it is interrupted.
Status BuildFilter(const FilterArguments& arguments);
Status AddToFilter(const FilterArguments& arguments);
Status RemoveFromFilter(const FilterArguments& arguments);
Status CheckFilter(const FilterArguments& arguments);
Status Dedupe(const FilterArguments& arguments);

}  // namespace keysieve

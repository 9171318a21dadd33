#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace keysieve {

// By the values of FilterKind.
inline constexpr std::array<std::string_view, 3> kFilterKindNames = {"blocked", "classic",
                                                                     "counting"};

// `keysieve plan` and `keysieve filter info`.
Status Plan(uint64_t keys, double rate, bool json);
Status DescribeFilter(const std::string& path);

}  // namespace keysieve

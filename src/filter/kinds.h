#pragma once

#include <memory>

#include "filter/filter.h"

// The kinds of filter, among which Filter::Over() chooses.
namespace keysieve {

std::unique_ptr<Filter> NewBlockedFilter(Pages pages, const FilterShape& shape, uint64_t seed,
                                         CpuPath path);
// A classic or a counting one.
std::unique_ptr<Filter> NewScatteredFilter(Pages pages, const FilterShape& shape, uint64_t seed);

}  // namespace keysieve

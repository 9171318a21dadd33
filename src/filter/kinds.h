#pragma once

#include "filter/filter.h"
#include "filter/pages.h"

namespace keysieve {

// One factory for each FilterKind. `pages` holds at least shape.bytes().
std::unique_ptr<Filter> NewBlockedFilter(const FilterShape& shape, uint64_t seed, Pages pages,
                                         CpuPath path);
std::unique_ptr<Filter> NewClassicFilter(const FilterShape& shape, uint64_t seed, Pages pages);

}  // namespace keysieve

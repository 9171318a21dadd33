#include "filter/filter.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "filter/kinds.h"

namespace keysieve {

Result<std::unique_ptr<Filter>> Filter::Create(const FilterShape& shape, uint64_t seed,
                                               CpuPath path) {
  KS_ASSIGN(Pages pages, Pages::Allocate(shape.bytes()));
  if (shape.kind == FilterKind::kClassic) return NewClassicFilter(shape, seed, std::move(pages));
  return NewBlockedFilter(shape, seed, std::move(pages), path);
}

uint64_t Filter::Digest(std::string_view bytes) const {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed_);
}

}  // namespace keysieve
